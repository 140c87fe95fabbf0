"""What each special case of the rule is worth: the scenario that needs it, with it and without."""

from typing import Any
from unittest import mock

import numpy as np
from quality import LINE, PROBES, REFERENCE, SERVICE, WARMING

from edgebf import Network, calibrate, track
from edgebf.kernels.compiler import kernel
from edgebf.kernels.tracking import settings, sizes

PERFECT = {"amplifier.model": "linear", "impairments": {}, "feedback.snr_db": 30}
CASES: list[tuple[str, dict[str, Any], dict[str, Any]]] = [
    ("Probes beside the beam and along the horizon", {"GROUP_SHARE": 0}, {}),
    (
        "Adapting the local variance",
        {"SHARE_STEP": 0, "STILL_SHARE_STEP": 0},
        {"calibrated": True, **WARMING},
    ),
    (
        "Opening the covariance on a change",
        {"CHANGE_TO_LOCAL": 0.0, "CHANGE_TO_BIAS": 0.0},
        {"impairments.phase_deg": 40},
    ),
    (
        "A failing element takes most of each step",
        {"FAILING_GAIN": 0.0},
        {
            "service": True,
            "duration_s": 160,
            "metrics_hz": 4,
            "impairments.failures": [{"element": 28, "at_s": 110}],
        },
    ),
    (
        "The neurons' prior follows the error",
        {"NEURON_SHARE": 1e3},
        {"amplifier.model": "rapp", "impairments": {"gain_db": 0.3, "phase_deg": 3}, "feedback.snr_db": 30},
    ),
    ("Withholding an uncertain correction", {"ONSET": -0.124}, PERFECT),
    (
        "The converter's share of the uncertainty",
        {"CONVERTER_BIAS": 0.0},
        LINE | {"feedback.converter_bits": 4},
    ),
    ("The outlier gate", {"GATE": 1e9}, {"feedback.outlier_fraction": 0.05}),
    ("Turning steps with the weights", {"WEAK_ELEMENT": 1e3}, {"impairments.phase_deg": 40}),
    (
        "Smaller steps where the beam is dim",
        {"LEAST_DIMMING": 1.0},
        {"service": True, "duration_s": 200, "metrics_hz": 5, "impairments.coupling_db": -12},
    ),
    ("A lower level near saturation", {"LEVEL_RELIEF": 0.0}, {"amplifier.backoff_db": 3}),
    (
        "Following the rate of a probe's gain",
        {"PROBE_TREND_STEP": 0.0},
        PROBES | WARMING | {"feedback.phase_drift_deg_s": 1},
    ),
]


def figures(changes: dict[str, Any], network: Network | None) -> str:
    keys = {"metrics_hz": 2, **changes}
    steps = track((SERVICE if keys.pop("service", False) else REFERENCE).replace(keys), network=network).steps
    return f"{steps['sidelobe_db'].max():.1f}, {np.median(steps['pattern_error_db']):.1f}"


def without(constants: dict[str, Any], changes: dict[str, Any], network: Network | None) -> str:
    """Fly with other constants, which are compiled in: so no cache may be used."""
    with (
        mock.patch.multiple(settings, **constants),
        mock.patch.object(sizes, "GROUP_SHARE", settings.GROUP_SHARE),
        mock.patch.object(kernel, "cached", lambda compiler, body, *a, **k: compiler(*a, **k)(body)),
        mock.patch.object(kernel, "_callback", kernel._callback.__wrapped__),
    ):
        return figures(changes, network)


if __name__ == "__main__":
    for name, constants, changes in CASES:
        network = calibrate(REFERENCE).network if changes.pop("calibrated", False) else None
        print(
            f"| {name} | {changes} | {figures(changes, network)} | {without(constants, changes, network)} |"
        )
