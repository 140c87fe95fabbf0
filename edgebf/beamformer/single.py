"""One beam on one array."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.beamformer.batch import Batch
from edgebf.beamformer.divergence import ADVICE, is_lost, suspect_error
from edgebf.beamformer.learning import Learning, largest_part, phasors
from edgebf.firmware_model.design import Network
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.layout import Buffer, allocate
from edgebf.kernels.paper import epoch, table_layout, tables
from edgebf.kernels.paper.layout import FIELD, MSE

_POWERS = ("amplifier_linear", "amplifier_square", "amplifier_cube")
_SETTINGS = tuple(asdict(Learning()))


class Beamformer:
    """One beam in the paper's form: it learns the currents that give wanted fields through the amplifiers.

    `array`: the elements' positions and patterns.
    `directions`: (Q, 3), unit vectors in the array's frame.
    `desired`: (Q,), the field wanted towards each. The strongest is the boresight.
    `learning`: `Learning`'s fields, as keywords.

    Steps that are too large, or fields that drive the amplifier far past its linear range, blow the currents
    up or throw the centres so far that the beam radiates nothing. `train` and `currents` then raise
    `InputError`. With the paper's amplifier, 16 elements reach a field of 8.

    `copy.deepcopy` and `pickle` give a beamformer that goes on independently.

    >>> from edgebf import Array, Beamformer
    >>> directions = [[1, 0, 0], [0, 1, 0], [-1, 0, 0]]
    >>> beam = Beamformer(Array.grid(4, 4, 0.25), directions, desired=[1, 0, 0], neurons=4)
    >>> errors = beam.train(50)
    >>> abs(beam.pattern(directions)).round(1).tolist()
    [1.0, 0.0, 0.0]
    """

    def __init__(self, array: Array, directions: ArrayLike, desired: ArrayLike, **learning: Any) -> None:
        if not isinstance(array, Array):
            raise InputError("array: must be an Array")
        if unknown := learning.keys() - _SETTINGS:
            raise InputError(f"{min(unknown)}: is none of the settings {', '.join(_SETTINGS)}")
        self.array, self.learning = array, Learning(**learning)
        self._batch = Batch(self._steering(directions), desired, self.learning, beams=1)
        self._suspect = False  # whether the network must be checked before it is used
        self._bind()
        self.aim(directions, desired)

    def __getstate__(self) -> dict[str, Any]:
        """All but what `_bind` derives: a copied view would no longer look into the copied buffer."""
        self._settle()
        kept = "array", "learning", "boresight", "_batch", "_suspect_error", "_suspect"
        return {name: vars(self)[name] for name in kept}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        self._bind()

    def _bind(self) -> None:
        """Look up once all that `epoch`, `currents` and `update` need, since users call them in loops."""
        shape, number_format = self._batch.shape, self.learning.number_format
        self._plain_epoch, self._excite, self._update, self._tabled_epoch, self._settle_tables = (
            Kernel(body, shape, number_format).function()  # each is compiled when first called
            for body in (epoch.epoch, epoch.currents, epoch.update, tables.epoch, tables.settle)
        )
        self._currents = shape.state(number_format)["currents"]
        self._sensor_layout = shape.constraints(number_format, 1)
        self._sensor, self._sensor_direction = allocate(self._sensor_layout.nbytes), b""
        self._desired = self._sensor_layout["desired"].raw(self._sensor)[:, 0]
        self._mse, self._mse_lsb = np.zeros(1, number_format.dtype(MSE)), number_format.lsb(MSE)
        self._state, self._constraints = self._batch.state.buffer, self._batch.constraints.buffer
        self._tables, self._epochs_in_a_row = allocate(table_layout.layout(shape, number_format).nbytes), 0
        self._use_tables = table_layout.worthwhile(shape, number_format, self._batch.lanes)

    def aim(self, directions: ArrayLike, desired: ArrayLike) -> None:
        """Replace the constraints with as many others. The network keeps what it has learnt."""
        self._settle().constrain(self._steering(directions), desired)
        self._tables[:] = 0
        fields = np.asarray(desired, complex).ravel()
        self.boresight: Reals = _unit_vectors(directions).reshape(-1, 3)[np.abs(fields).argmax()].copy()
        self._suspect_error = float(suspect_error(fields))

    def epoch(self) -> float:
        """One epoch with the sensors as listed. Returns the mean squared error before each step.

        From the second call in a row, it works on tables, which take half the arithmetic.
        """
        if self._epochs_in_a_row and self._use_tables:
            self._tabled_epoch(self._state, self._constraints, self._tables, self._mse)
        else:
            self._plain_epoch(self._state, self._constraints, self._mse)
        self._epochs_in_a_row += 1
        error: float = self._mse.item() * self._mse_lsb
        if not error < self._suspect_error:
            self._suspect = True
            if not error < 1e6 * (self._suspect_error + 1):
                self._refuse_if_lost()
        return error

    def train(
        self, epochs: int, *, shuffle: int | np.random.Generator | None = None, progress: Progress = silent
    ) -> Reals:
        """Each epoch's mean squared error. With a seed, the sensors are shuffled each epoch."""
        errors: Reals = self._settle().train(epochs, shuffle=shuffle, progress=progress)[0]
        if len(errors) and not errors[-1] < self._suspect_error:
            self._refuse_if_lost()
        return errors

    def currents(self, direction: ArrayLike | None = None) -> Phasors:
        """The currents (P,), before the amplifiers, when the input is that direction or the boresight."""
        self._settle()
        self._excite(self._state, self._towards(self.boresight if direction is None else direction))
        currents = self._currents.read(self._state[0])
        if self._suspect or not 1e-8 < np.vdot(currents, currents).real < 1e6:
            self._refuse_if_lost()
        return currents

    def update(self, direction: ArrayLike, desired: complex, measured: complex) -> None:
        """One sensor's step on real hardware: `measured` is its field from `currents(direction)`."""
        wanted, raw = self._field("desired", desired), self._field("measured", measured)
        self._settle()
        self._desired[:] = wanted
        if abs(desired) > self._batch.strongest:
            self._batch.scale_steps(abs(desired))
        self._update(self._state, self._towards(direction), raw)

    def pattern(self, directions: ArrayLike) -> Phasors:
        """The field (K,) of the boresight's currents, through the amplifiers."""
        currents, amplifier = self.currents(), self.learning.amplifier
        radiated = np.polyval([*amplifier[::-1], 0], currents) if amplifier else currents
        return self.array.pattern(radiated, _unit_vectors(directions))

    def network(self) -> Network:
        """A copy of the weights, centres and variances."""
        return self._settle().network()

    def restore(self, network: Network) -> None:
        """Go on from this network."""
        self._settle().restore(network)

    def save(self, path: str | Path) -> None:
        """Write the network and its settings as versioned JSON."""
        from edgebf.network_file import Purpose, save_network

        settings = asdict(self.learning)
        settings |= zip(_POWERS, settings.pop("amplifier") or (), strict=False)
        save_network(
            path, self.network(), Purpose("paper", self.array.positions_wavelengths, settings=settings)
        )

    @classmethod
    def load(
        cls, path: str | Path, array: Array, directions: ArrayLike, desired: ArrayLike, **learning: Any
    ) -> Self:
        """A saved network with its settings, unless keywords replace them. Another geometry is refused."""
        from edgebf.network_file import Purpose, load_network, read_network

        network = load_network(path, Purpose("paper", array.positions_wavelengths))
        saved: dict[str, Any] = dict(read_network(path)[1].settings)
        saved["amplifier"] = [saved.pop(name) for name in _POWERS if name in saved] or None
        try:
            if unknown := saved.keys() - _SETTINGS:
                raise InputError(f"settings: {min(unknown)!r} is not known")
            beamformer = cls(array, directions, desired, **saved | learning)
            beamformer.restore(network)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return beamformer

    def _settle(self) -> Batch:
        """The batch, with its network brought up to date from any tables."""
        if self._epochs_in_a_row > 1 and self._use_tables:
            self._settle_tables(self._state, self._constraints, self._tables)
        self._epochs_in_a_row = 0
        return self._batch

    def _refuse_if_lost(self) -> None:
        self._suspect = is_lost(self._settle().state, self._batch.constraints, 0)
        if self._suspect:
            raise InputError(f"the beam has diverged: {ADVICE}")

    def _steering(self, directions: ArrayLike) -> Phasors:
        return self.array.steering(_unit_vectors(directions))

    def _towards(self, direction: ArrayLike) -> Buffer:
        """One sensor's constraint. `update` follows `currents`, so the last steering vector is kept."""
        key = phasors("directions", direction, np.inf, (3,), (1, 3)).tobytes()
        if key != self._sensor_direction:
            self._sensor_layout["steering"].write(self._sensor, self._steering(direction))
            self._sensor_direction = key
        return self._sensor

    def _field(self, name: str, value: complex) -> NDArray[Any]:
        number_format = self.learning.number_format
        field = phasors(name, [value], largest_part(number_format, FIELD), (1,))
        return number_format.encode(FIELD, field.view(float))


def _unit_vectors(directions: ArrayLike) -> Reals:
    vectors = phasors("directions", directions, np.inf)
    shaped = vectors.ndim <= 2 and vectors.shape[-1:] == (3,) and not vectors.imag.any()
    if not shaped or (np.abs(np.linalg.norm(vectors.real, axis=-1) - 1) > 1e-3).any():
        raise InputError("directions: must be unit vectors, each with an x, a y and a z")
    return vectors.real
