"""A trained surrogate's forward networks as a part of the C library."""

from pathlib import Path

import numpy as np

from edgebf.firmware_model.export.part import ArrayArg, Call, CountArg, LibraryPart, Step
from edgebf.kernels.surrogate import VALUE, predict
from edgebf.surrogate.dataset import MAX_PHASE_DEG, MIN_SIGMA
from edgebf.surrogate.model_file import load_surrogate

_PREDICT = Call(
    "predict",
    "Give the beam angle and sidelobe level of each excitation. Returns how many were outside the "
    "trained range; both of their answers are NaN.",
    predict,
    (
        ArrayArg(
            "queries", "Pairs of phase step (degrees) and sigma (element spacings).", VALUE, 2, per="count"
        ),
        ArrayArg(
            "answers",
            "Pairs of beam angle (degrees from the row's axis) and sidelobe (dBi; NaN if there is none).",
            VALUE,
            2,
            output=True,
            per="count",
        ),
        CountArg("count", "The number of queries."),
    ),
    const=True,
)


def library_part(model: Path) -> LibraryPart:
    """The part for a model file. It computes in float32, whatever the format of the rest of the library."""
    surrogate = load_surrogate(model)
    phases = np.linspace(-MAX_PHASE_DEG, MAX_PHASE_DEG, 7)
    sigmas = np.geomspace(MIN_SIGMA, surrogate.max_sigma, 4)
    queries = np.array([(phase, sigma) for phase in phases for sigma in sigmas], np.float32)
    return LibraryPart(
        name="surrogate",
        doc=f"Networks that stand in for a full-wave model of {surrogate.array.elements} dipoles.",
        sizes=surrogate.sizes,
        layout=surrogate.sizes.layout(surrogate.kernel.format),
        image=surrogate.constants,
        calls=(_PREDICT,),
        steps=[Step("predict", {"queries": queries.ravel(), "count": len(queries)})],
        constants={
            "MAX_PHASE_DEG": (MAX_PHASE_DEG, "The greatest phase step, of either sign, that was trained."),
            "MIN_SIGMA": (MIN_SIGMA, "The least sigma that was trained."),
            "MAX_SIGMA": (surrogate.max_sigma, "The greatest sigma that was trained."),
        },
        read_only=True,
    )
