"""A Griffe extension that turns the project's plain docstrings into Markdown, for the site."""

import re
from typing import Any

import griffe

EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
PARAMETER = re.compile(r"^(?=`\w+`(?:, `\w+`)*: )", re.MULTILINE)


def as_markdown(docstring: str) -> str:
    """With each example fenced, and the lines that describe parameters as a list."""
    paragraphs = EXAMPLE.sub(r"```pycon\n\g<0>\n```", docstring).split("\n\n")
    return "\n\n".join(PARAMETER.sub("- ", text) if PARAMETER.match(text) else text for text in paragraphs)


class PlainDocstrings(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = as_markdown(obj.docstring.value)
