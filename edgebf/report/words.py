"""Figures, verdicts and inputs as the page spells them."""

import json
import re
from math import inf, isnan, log10
from typing import Any

from edgebf.metrics import METRICS, Verdict
from edgebf.scenario.amplifier import AmplifierSpec
from edgebf.scenario.goals import LinkSpec
from edgebf.tracking.outcome import requirement_in_words

_MOST_DECIMALS = 12
_CONTROLLER = {
    "mode": "Last mode",
    "excitations": "Beams sent",
    "limited": "Beams cut to the drive limit",
    "updates": "Updates that learnt",
    "used": "Readings used",
    "missing": "Readings missing",
    "wild": "Readings rejected",
}
_FLOWN_WITH = (  # where summary.json has it; its name, decimals and unit
    ("network", "origin", "The network's readings", 0, ""),
    ("network", "neurons", "Its neurons", 0, ""),
    ("network", "file", "Its file", 0, ""),
    ("network", "sha256", "That file's SHA-256", 0, ""),
    ("ports", "plane_deg", "The ports' reference plane", 1, "deg"),
    ("ports", "imbalance_db", "Their imbalance of power", 2, "dB"),
    ("carrier", "symbol_rate_hz", "Symbol rate", 0, "Hz"),
    ("carrier", "peak_to_mean_db", "The carrier's peak over its mean", 2, "dB"),
    ("carrier", "crest_db", "Its fourth moment over a tone's", 2, "dB"),
    ("test_slots", "current", "A test slot's relative current", 3, ""),
)


def figure(value: float | None, decimals: int = 2) -> str:
    """A number with a true minus sign, or a dash for none."""
    if value is None or isnan(value):
        return "\N{EN DASH}"
    decimals = 0 if abs(value) >= 1000 and decimals == 2 else decimals
    return f"{round(value, decimals) + 0.0:,.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def typeset(sentence: str) -> str:
    """With true minus signs, and no line break between a number and its unit."""
    return re.sub(
        r"(?<=\d) (?=dB|deg|Hz)",
        "\N{NO-BREAK SPACE}",
        re.sub(r"(?<=[ (])-(?=\d)", "\N{MINUS SIGN}", sentence),
    )


def controller_rows(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """The controller's last status and estimate, with names in words."""
    status, estimate = summary["controller"], summary["estimate"]
    rows = [
        (_CONTROLLER.get(key, key), value if isinstance(value, str) else f"{value:,}")
        for key, value in status.items()
    ]
    if estimate["snr_db"] is not None:
        rows += [
            ("Measured SNR", f"{estimate['snr_db']:.1f} dB"),
            ("Share of its correction applied", f"{estimate['confidence']:.0%}"),
        ]
    return rows


def verdict_rows(verdicts: list[Verdict]) -> list[dict[str, Any]]:
    """Each requirement in words, with enough decimals to show that its margin is not zero."""
    tightest = min(verdicts, key=_margin_db, default=None)
    rows = []
    for verdict in verdicts:
        wanted, margin = verdict.requirement, verdict.margin
        metric = METRICS[wanted.metric]
        decimals = next(
            (n for n in range(2, _MOST_DECIMALS) if not margin or round(margin, n)), _MOST_DECIMALS
        )
        decimals += (
            margin is not None and abs(margin) < 1 and abs(verdict.value or 0) >= 1000 and decimals == 2
        )
        rows.append(
            {
                "verdict": verdict,
                "words": typeset(requirement_in_words(wanted)),
                "value": _with_unit(verdict.value, decimals, metric.unit),
                "margin": _with_unit(margin, decimals, metric.difference_unit),
                "tightest": verdict is tightest and _margin_db(verdict) < inf,
            }
        )
    return rows


def _with_unit(value: float | None, decimals: int, unit: str) -> str:
    return figure(value, decimals) + ("" if value is None else f" {unit}")


def _margin_db(verdict: Verdict) -> float:
    """Margins on one scale. One in degrees or hertz counts as the ratio of the bound to the value."""
    wanted, margin, value = verdict.requirement, verdict.margin, verdict.value
    if margin is None or value is None or verdict.met != (margin >= 0):
        return inf if verdict.met else -inf
    if METRICS[wanted.metric].unit.startswith("dB"):
        return margin
    smaller = min(abs(value), abs(wanted.at_most or wanted.at_least or 0))
    return (1 if verdict.met else -1) * 20 * log10(1 + abs(margin) / max(smaller, 1e-30))


def link_hint(link: LinkSpec | None, amplifier: AmplifierSpec) -> dict[str, float]:
    """The keys that the link's margin still needs, with values to start from."""
    wanted = {"g_over_t_db_k": 5.0, "data_rate_bps": 1e6, "required_ebn0_db": 5.0}
    keys = {f"link.{key}": value for key, value in wanted.items() if getattr(link, key, None) is None}
    return keys if amplifier.file or amplifier.psat_dbm is not None else {"amplifier.psat_dbm": 30.0, **keys}


def recipe(keys: dict[str, Any]) -> str:
    """A scenario as the text of its file, with a section on each line."""
    lines = (f"  {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items())
    return "{\n" + ",\n".join(lines) + "\n}"


def flown_with_rows(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """The network, the ports, the carrier and the test slots, where there are any."""
    return [
        (name, value if isinstance(value, str) else _with_unit(value, decimals, unit).strip())
        for section, key, name, decimals, unit in _FLOWN_WITH
        if (value := (summary[section] or {}).get(key)) is not None
    ]
