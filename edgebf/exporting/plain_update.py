"""What plain_update.c, the tracking update in plain C, needs of a controller: its macros and its state."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.firmware_model.export.part import LibraryPart
from edgebf.kernels.tracking import settings
from edgebf.kernels.tracking.sizes import Sizes

_FLOATS = (  # of the C structure, after the weights
    "covariance centres variances lobe last_boresight typical window mean_excess mean_noise mean_row_power"
    " variance measured_variance converter_variance credited_power drive_limit field_scale variance_scale"
    " step_scale wild_power converter_noise local_share confidence correction_power useful_power failure_rate"
    " noise pairs loss least_loss"
)
_INTEGERS = "excitations", "repeats", "credible", "suspicion"


def macros(sizes: Sizes) -> dict[str, object]:
    """The sizes and the rule's constants, spelt for C."""
    constants = {"GROUP": sizes.group_size, "NEURON_MASK": (1 << (sizes.neurons - 1).bit_length()) - 1}
    for name, value in vars(settings).items():
        if name.isupper():
            constants |= (
                {f"{name}_{k}": x for k, x in enumerate(value)} if isinstance(value, tuple) else {name: value}
            )
    spelt = {name: f"{value!r}f" if isinstance(value, float) else value for name, value in constants.items()}
    return {"P": sizes.elements, "N": sizes.neurons, "Q": sizes.sensors, **spelt}


def covers(sizes: Sizes) -> bool:
    """Whether plain_update.c is the update of such a controller."""
    plain = sizes.flat and sizes.pattern == "isotropic" and not (sizes.delay or sizes.chip)
    return bool(plain and type(sizes) is Sizes and sizes.learns_sky and sizes.neurons and not sizes.nulls)


def structure(part: LibraryPart) -> NDArray[np.uint32]:
    """The controller's state, as the words of the C structure."""

    def read(name: str) -> Any:
        return part.layout[name].read(part.image)

    weights = np.vstack([read("weights"), read("bias"), read("local")])
    arrays = [read("positions"), read("emphasis")]
    arrays += [half for z in (read("nominal"), weights, read("trend")) for half in (z.real, z.imag)]
    arrays += [*map(read, _FLOATS.split()), read("last_readings").real, read("last_readings").imag]
    floats = np.concatenate(arrays, axis=None, dtype=np.float32)
    return np.concatenate([floats.view(np.uint32), np.hstack(list(map(read, _INTEGERS))).astype(np.uint32)])
