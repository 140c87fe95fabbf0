"""One random stream for each impairment, so that turning one on leaves the others' draws alone."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """What is drawn. The numbers are part of a seed's meaning: add to them, never reorder."""

    GAIN = 0
    PHASE = 1
    SATURATION = 2
    THERMAL = 3
    NOISE = 4
    OUTLIERS = 5
    LINE = 6
    BASELINE = 7
    BAND = 8
    CHIP_STATES = 20


class Stage(IntEnum):
    """When it is drawn. A longer warm-up must not change the noise of the pass."""

    BUILD = 0
    CHAMBER = 1
    WARM_UP = 2
    PASS = 3
    HORN = 4


def generator(seed: int, stream: Stream, stage: Stage = Stage.BUILD) -> np.random.Generator:
    """The start of one stream."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, stage)))
