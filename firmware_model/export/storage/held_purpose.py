"""A network's purpose on the board: comparing it with the image's, and keeping it for a saved state.

A network that has been accepted has the image's own numbers for all but the site. So to save RAM, a state
holds only a word of the `Scope`s that its network depends on, and then the site's words.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from edgebf.firmware_model.packing.words import Window, in_flash
from edgebf.firmware_model.purpose import (
    DEPENDENCIES,
    PURPOSE_WORDS,
    STEPS,
    UNKNOWN,
    Purpose,
    Scope,
    purpose_words,
)
from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.flow import Variable, loop, when
from edgebf.kernels.compiler.lanes import Flag, Int

_SCOPES = [each.scope for each in DEPENDENCIES for _ in range(each.size)]  # of each word
_SITE = range(_SCOPES.index(Scope.SITE), _SCOPES.index(Scope.SITE) + _SCOPES.count(Scope.SITE))
assert all(_SCOPES[k] is Scope.SITE for k in _SITE), "the site's words must lie together"
HELD_WORDS = 1 + len(_SITE)


def compared_words(wanted: Purpose | None) -> tuple[int, ...]:
    """The words of purpose that a network must match. The site's are left out: one image serves all."""
    return purpose_words(wanted, ~Scope.SITE)


def held_words(purpose: Purpose | None) -> list[int]:
    """What a state holds of the network that is built in."""
    words, scopes = purpose_words(purpose), Scope.HARDWARE
    for scope, word in zip(_SCOPES, words, strict=True):
        scopes |= scope if word != UNKNOWN else scopes
    return [scopes.value, *(words[k] for k in _SITE)]


def _table(name: str, words: Sequence[int]) -> Words:
    return Words(in_flash(f"purpose.{name}", np.array(words, "<i4"), 4), 4)


def _scope_of(k: Int) -> Int:
    table = in_flash("purpose.scopes", np.array([scope.value for scope in _SCOPES], np.uint8), 1)
    return Int.of(table.array(None, PURPOSE_WORDS, integer="uint8")[k])


def _known(given: Words, count: Int) -> Iterator[tuple[Int, Int]]:
    """The place and the value of each word that a network states and this release knows."""
    for k in loop(count.min(PURPOSE_WORDS)):
        with when(~(word := given[k]).equals(UNKNOWN)):
            yield k, word


def suits(wanted: Purpose | None, given: Words, count: Int) -> Flag:
    """Whether a network's `count` words of purpose match the image's, within their tolerances."""
    table, faults = _table("wanted", compared_words(wanted)), Variable(Int.of(0))
    for k, word in _known(given, count):
        near = (word - table[k] <= STEPS) & (word - table[k] >= -STEPS)
        faults.set(faults.get().where(near | table[k].equals(UNKNOWN), 1))
    return faults.get().equals(0)


def hold(held: Words, given: Words, count: Int) -> None:
    """Keep a network's purpose in a state. What a board then learns always depends on its hardware."""
    held[0] = Scope.HARDWARE.value
    for k in loop(HELD_WORDS, 1):
        held[k] = UNKNOWN
    for k, word in _known(given, count):
        held[0] = held[0] | _scope_of(k)
        with when(_scope_of(k).equals(Scope.SITE.value)):
            held[k + (1 - _SITE.start)] = word


def write_held(wanted: Purpose | None, held: Words, packed: Window) -> None:
    """Write the purpose that a state keeps as packed words: the reverse of `hold`."""
    table = _table("wanted", compared_words(wanted))
    for k in loop(PURPOSE_WORDS):
        word = Variable(table[k].where(~(held[0] & _scope_of(k)).equals(0), UNKNOWN))
        with when(_scope_of(k).equals(Scope.SITE.value)):
            word.set(held[k + (1 - _SITE.start)])
        packed[k] = word.get()
