"""STK's reports of azimuth, elevation and range, as plain tables."""

import re

_RULE = re.compile(r"^ {0,200}-{3,}(?: +-{3,}){2,40} *$", re.MULTILINE)  # one run of dashes a column
_STATISTICS = re.compile(
    r'^[ "]{0,200}(?:(?:Global |Section )?Statistics|(?:Min|Max|Mean) (?:Elevation|Range))\b.*',
    re.MULTILINE,
)
_KIND = "(?:(?:Facility|Place|Target|Ship|Aircraft|GroundVehicle|Satellite)-)?"
_PAIR = re.compile(rf"{_KIND}(\S*?)-To-{_KIND}(\S+?)(?::| - |$)")


def plain_table(text: str) -> str:
    """A report without its statistics and other sections, and with tabs between fixed-width cells.

    Each section's title gives its rows a station and a satellite. Every line keeps its number.
    Any other table is returned as it is.
    """
    text = _STATISTICS.sub("", re.sub(r"\r\n?", "\n", text))
    if not _RULE.search(text[:100_000]):
        return text
    lines = [line.strip() for line in text.split("\n")]
    kept, pairs, pair, in_table = [""] * len(lines), {}, ("", ""), False
    for at, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        if not line.strip("- "):
            continue
        if heading := below.startswith("---") and bool(_RULE.match(below)):
            in_table = bool(re.search(r"\baz", line, re.IGNORECASE))
        if named := "-To-" in line and _PAIR.search(line[:400]):
            pair, in_table = (named[1], named[2]), False
        elif in_table:
            kept[at], pairs[at] = re.sub(r"\s{2,}", "\t", line), ("station", "satellite") if heading else pair
    if not any("\t" in line for line in kept):
        return text
    if len(set(pairs.values())) > 2:  # a section for each of several satellites or stations
        for at, names in pairs.items():
            kept[at] = "\t".join([kept[at], *names])
    return "\n".join(kept)
