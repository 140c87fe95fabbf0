import pytest

from edgebf.base.errors import InputError
from edgebf.base.notes import gathering_notes, note


def test_a_note_is_logged_once_but_gathered_every_time(caplog):
    for _ in range(2):
        with gathering_notes() as outer, gathering_notes() as inner:
            note("told once")
            note("told once")
        assert outer == inner == ["told once"]
    assert caplog.messages == ["note: told once"]


def test_a_refusal_stands_alone(caplog):
    with pytest.raises(InputError), gathering_notes():
        note("never told")
        raise InputError("bad")
    assert caplog.messages == []
