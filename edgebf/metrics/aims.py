"""The levels that calibration aims at beside the requirements. Missing one fails no verdict."""

from collections.abc import Sequence

from edgebf.metrics.catalogue import METRICS
from edgebf.scenario.beam import BeamSpec
from edgebf.scenario.goals import Requirement

NULL_DB = -50.0  # what an optimised beam holds in a null, unless a requirement says
XPD_DB = 30.0  # what a beam with both polarisations aims at, unless a requirement says


def calibration_aims(beam: BeamSpec, required: Sequence[Requirement], polarised: bool) -> list[Requirement]:
    """What `beam.optimise` must keep, and the discrimination. Each bounds the worst case."""
    asked = {each.metric for each in required if (each.sign < 0) == (METRICS[each.metric].worse == "lower")}
    levels = {}
    if beam.optimise:
        levels["sidelobe_db"] = beam.sidelobe_db
        if "grating_lobe_db" not in asked:
            levels["grating_lobe_db"] = beam.sidelobe_db
        if beam.geo_keep_out:
            levels["geo_arc_db"] = beam.geo_keep_out.level_db
        if beam.nulls and "null_depth_db" not in asked:
            levels["null_depth_db"] = NULL_DB
    bounds = [{"metric": metric, "at_most": level} for metric, level in levels.items()]
    if polarised and not asked & {"xpd_db", "axial_ratio_db"}:
        bounds.append({"metric": "xpd_db", "at_least": XPD_DB})
    return [aim for aim in map(Requirement.model_validate, bounds) if aim not in required]
