"""How strong the test slots may be. They scatter their power over the whole sky, masks and arc included."""

from typing import TYPE_CHECKING

import numpy as np

from edgebf.kernels.tracking.settings import LEAST_SLOT_CURRENT, SLOT_CURRENT
from edgebf.metrics.verdict import covers_all_emissions

if TYPE_CHECKING:
    from edgebf.calibration.problem import Problem

BEAMS = 256  # along the pass, each with a slot on a unit of its own
MARGIN_DB = 3.0  # for the slots and units that are not tried, and for coupling
USABLE_SNR_DB = 20.0  # a keep-out that nothing requires is only an aim, and takes no more than leaves this


def slot_current(problem: "Problem") -> float:
    """The strongest current, in steps of 1 dB, at which the slots keep to the mask and the arc.

    It follows from the design alone, since a baseline is recorded at this current before anything is fitted.
    """
    keep_out = problem.beam.geo_keep_out
    limits = [wanted for wanted in problem.requirements if covers_all_emissions(wanted)]
    if not (problem.built_in_probes and (limits or keep_out)):
        return SLOT_CURRENT
    plant, beams = problem.as_designed, problem.along_pass(BEAMS)
    scorer = problem.scorer(problem.array)
    (instant,) = scorer.instants(beams.seconds, beams.shaped)
    scrambled = SLOT_CURRENT * np.exp(2j * np.pi * np.random.default_rng(0).random(beams.steer.shape))
    slots, sent = (scorer.score_one(instant, plant.emit(each)) for each in (scrambled, beams.ideal))
    found = scorer.against_beams(slots, sent)

    def excess_db(metric: str, sign: int, bound: float) -> float:
        return float(np.fmax.reduce(sign * (found[metric] - bound), initial=-np.inf)) + MARGIN_DB

    over_db = max([0.0, *(excess_db(wanted.metric, wanted.sign, wanted.bound) for wanted in limits)])
    if keep_out and all(wanted.metric == "mask_margin_db" for wanted in limits):
        spare_db = problem.feedback.snr_db - USABLE_SNR_DB
        over_db = max(over_db, min(excess_db("geo_arc_db", 1, keep_out.level_db), spare_db))
    chosen = SLOT_CURRENT
    for step_db in range(1 + int(20 * np.log10(SLOT_CURRENT / LEAST_SLOT_CURRENT))):
        current = round(SLOT_CURRENT * 10 ** (-step_db / 20), 4)
        sizes_db = 20 * np.log10(np.abs(problem.slots(current, 1)) / SLOT_CURRENT + 1e-9)
        if np.abs(sizes_db + step_db).max() < 1.5:  # a chip has only some levels
            chosen = current
            if sizes_db.max() <= -over_db + 1e-3:
                break
    return chosen
