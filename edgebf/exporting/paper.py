"""The paper's epoch for the C library, with a short training as its self-test."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgebf.base.errors import InputError
from edgebf.beamformer import Learning
from edgebf.firmware_model.export.paper_part import STEPS, paper_part
from edgebf.firmware_model.export.part import LibraryPart, Step
from edgebf.firmware_model.export.timed import EPOCHS

MOST_NUMBERS = 1 << 20  # complex, in the weights and the steering vectors: the self-test lists them in C


def epoch_part(elements: int, neurons: int, sensors: int, **learning: Any) -> LibraryPart:
    """The `edgebf_paper_` calls at these sizes, for `export_library`. Keywords are `Learning`'s fields."""
    settings = Learning(neurons=neurons, **learning)
    shape = settings.shape(elements, sensors)
    if not (shape.neurons and shape.normalised):
        raise InputError(
            f"algorithm: the C library has the paper's epoch as cmm-rbf, not {settings.algorithm}"
        )
    if elements * (neurons + sensors) > MOST_NUMBERS:
        raise InputError(f"epoch: elements x (neurons + sensors) must be at most {MOST_NUMBERS:,}")
    steps = {name: getattr(settings, name) for name in (*STEPS, "variance_floor")}
    part = paper_part(shape, settings.number_format, steps)
    return replace(part, steps=_training(part, [steps[name] for name in STEPS]))


def _training(part: LibraryPart, rates: list[float]) -> list[Step]:
    """Every call, on steering vectors of random phases, with the whole beam wanted at the first sensor."""
    (elements, neurons, sensors), random = part.dimensions, np.random.default_rng(0)

    def step(call: str, **values: ArrayLike) -> Step:
        inputs: dict[str, Any] = dict(values)
        for given in part.call(call).arguments:
            if given.signal and not given.output:
                value = np.asarray(values[given.name])
                planar = np.stack([value.real, value.imag], -2) if np.iscomplexobj(value) else value
                inputs[given.name] = part.format.encode(given.signal, planar)
        return Step(call, inputs)

    first, second = np.exp(2j * np.pi * random.random((2, sensors, elements)))
    desired = np.eye(1, sensors, dtype=complex)[0]
    network = {
        "weights": np.resize(second.conj(), (neurons, elements)) / (8 * elements * neurons),
        "centres": np.resize(first, (neurons, elements)) / 8,
        "variances": np.full(neurons, max(6, elements / 3) * (1 + 1j)),
    }
    return [
        step("aim", steering=first, desired=desired),
        step("epoch"),
        step("error"),  # before training takes it down to rounding noise, which no two processors share
        step("train", count=EPOCHS),
        step("fresh_epoch", steering=second, desired=desired),
        step("currents", steering=first[0]),
        step("update", steering=first[0], desired=[1, 0], measured=[0.5, 0.25]),
        step("update", steering=first[0], desired=[1, 0], measured=[np.nan, 0]),
        step("get_network"),
        step("set_network", **network),
        step("set_steps", steps=np.divide(rates, 2)),
        step("train", count=2),
        step("get_network"),
    ]
