"""JSON as users' files must be: with no repeated keys, and bounded in depth."""

import json
import re
from collections import Counter
from itertools import accumulate
from typing import Any

from edgebf.base.errors import InputError

MAX_DEPTH = 32
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.?)*+"?|([\[\]{}])', re.DOTALL)
_NESTING = {"[": 1, "{": 1, "]": -1, "}": -1, "": 0}


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the key {key[:80]!r} is given twice")
    return members


def parse_json(text: str, source: str) -> Any:
    """The value in `text`. NaN and infinities pass, so that the caller can name the field they are in."""
    if max(accumulate(map(_NESTING.__getitem__, _STRING_OR_BRACKET.findall(text))), default=0) > MAX_DEPTH:
        raise InputError(f"{source}: nested deeper than the limit of {MAX_DEPTH} levels")
    try:
        return json.loads(text, object_pairs_hook=_unique)
    except json.JSONDecodeError as error:
        before, after = text[: error.pos].rstrip(), text[error.pos :]
        cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        if not text.strip():
            cause = "the file is empty"
        elif after.startswith(("//", "/*", "#")):
            cause = "JSON has no comments"
        elif before.endswith(",") and after.startswith(("}", "]")):
            cause = "a comma before the closing bracket"
        raise InputError(f"{source}: line {error.lineno}, column {error.colno}: not JSON: {cause}") from None
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except ValueError:  # Python caps the digits of an integer
        raise InputError(f"{source}: holds a number with too many digits") from None
