"""One plain sentence from pydantic's list of errors."""

import reprlib

from pydantic import ValidationError

_IN_JSON_WORDS = {
    "missing": "is required",
    "model_type": "should be an object, in { }",
    "tuple_type": "should be a list, in [ ]",
    "path_type": "should be a file's path, in quotes",
    "float_parsing": "should be a number, with no unit",
    "int_parsing": "should be a whole number",
    "int_from_float": "should be a whole number",
}


def explain(failure: ValidationError) -> str:
    """The first fault, as `key.path: cause`."""
    error = failure.errors(include_url=False)[0]
    context = error.get("ctx", {})
    steps = [*error["loc"], context["key"]] if error["type"] == "unknown_key" else list(error["loc"])
    if len(steps) > 1 and steps[-1] in ("str", "int", "float") and error["type"] != "unknown_key":
        steps.pop()  # pydantic names the member of a union that it tried
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{repr(step)[1:-1]}" for step in steps)
    if error["type"] == "value_error":
        cause = str(context["error"])
    elif error["type"] in ("too_short", "too_long"):
        bound = (
            f"at least {context['min_length']}"
            if "min_length" in context
            else f"at most {context['max_length']}"
        )
        cause = f"should have {bound} items, not {len(error['input'])}"
    else:
        cause = _IN_JSON_WORDS.get(error["type"], error["msg"].removeprefix("Input "))
        if error["type"] not in ("missing", "unknown_key"):
            cause += f"; found {'null' if error['input'] is None else reprlib.repr(error['input'])}"
    return f"{path[1:]}: {cause}" if path else cause
