"""STK's reports of azimuth, elevation and range, as plain tables."""

import re

_RULE = re.compile(r"^ {0,200}-{3,}(?: +-{3,}){2,40} *$", re.MULTILINE)  # one run of dashes a column
_STATISTICS = re.compile(
    r'^[ "]{0,200}(?:(?:Global |Section )?Statistics|(?:Min|Max|Mean) (?:Elevation|Range))\b.*',
    re.MULTILINE,
)
_TARGET = re.compile(r"-To-(\S+?)(?::| - |$)")


def plain_table(text: str) -> str:
    """A report without its statistics and other sections, and with tabs between fixed-width cells.

    Every line keeps its number. Any other table is returned as it is.
    """
    text = _STATISTICS.sub("", re.sub(r"\r\n?", "\n", text))
    if not _RULE.search(text[:100_000]):
        return text
    lines = [line.strip() for line in text.split("\n")]
    kept, targets, target, in_table = [""] * len(lines), {}, "", False
    for at, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        if not line.strip("- "):
            continue
        if heading := below.startswith("---") and bool(_RULE.match(below)):
            in_table = bool(re.search(r"\baz", line, re.IGNORECASE))
        if named := "-To-" in line and _TARGET.search(line[:400]):
            target, in_table = named[1], False
        elif in_table:
            kept[at], targets[at] = re.sub(r"\s{2,}", "\t", line), "satellite" if heading else target
    if not any("\t" in line for line in kept):
        return text
    if len(set(targets.values())) > 2:  # a section for each of several satellites
        for at, name in targets.items():
            kept[at] += f"\t{name}"
    return "\n".join(kept)
