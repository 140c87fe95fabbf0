"""Many independent beams in one call, across vector lanes and cores."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.blas import usable_cores
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.base.ranges import check_count
from edgebf.beamformer.divergence import ADVICE, is_lost, suspect_error
from edgebf.beamformer.learning import Learning, largest_part, phasors
from edgebf.firmware_model.design import Network
from edgebf.kernels.compiler.kernel import Kernel, host_vector_bytes
from edgebf.kernels.compiler.layout import allocate
from edgebf.kernels.paper import batch, table_layout
from edgebf.kernels.paper.batch import Groups, Interleaved
from edgebf.kernels.paper.layout import MSE, STEERING, Shape

MOST_ERRORS, MOST_BYTES = 1 << 30, 1 << 34  # returned by one call; of networks and constraints
_MOST_WEIGHTS_ACROSS_BEAMS = 256  # with more, a group of beams outgrows the cache
_WORK_A_THREAD = 1 << 21  # the fewest weight updates that are worth starting a thread for


class Batch:
    """Many independent beams in the paper's form, trained together across vector lanes and cores.

    `steering`: (B, Q, P), each beam's steering vectors from P elements to Q sensors; (Q, P) if shared.
    `desired`: (B, Q), the field wanted at each sensor; (Q,) if shared.
    `learning`: the algorithm and its steps, by default `Learning()`.
    `beams`: B, which is needed only if both arrays are shared.
    `centres`: (N, P) or (B, N, P), where the neurons start; by default a tenth of the first steering vectors.
    `threads`: the most to use, by default one a core.

    With up to 256 weights a beam, each vector lane holds a beam; with more, the lanes go across the elements.
    The results do not depend on the number of threads.

    If a beam diverges, the others go on. `diverged` says which are lost, and `currents` refuses unless it is
    given `allow_diverged=True`.

    >>> from edgebf import Batch
    >>> steering = np.exp(2j * np.pi * np.random.default_rng(0).random((19, 10, 16)))
    >>> errors = Batch(steering, desired=[1, 0, 0, 0, 0, 0, 0, 0, 0, 0]).train(20)
    >>> errors.shape, bool(errors[:, -1].max() < 0.01)
    ((19, 20), True)
    """

    _work_a_call = 1 << 28  # weight steps between looks at Ctrl-C: about 0.1 s

    def __init__(
        self,
        steering: ArrayLike,
        desired: ArrayLike,
        learning: Learning | None = None,
        *,
        beams: int | None = None,
        centres: ArrayLike | None = None,
        threads: int | None = None,
    ) -> None:
        self.learning = learning = Learning() if learning is None else learning
        if not isinstance(learning, Learning):
            raise InputError(f"learning: must be a Learning, not {learning!r}")
        self.threads = usable_cores() if threads is None else check_count("threads", threads, 1, 4096)
        steering, desired = phasors("steering", steering, np.inf), phasors("desired", desired, np.inf)
        if steering.ndim not in (2, 3):
            raise InputError(f"steering: has the shape {steering.shape}, not ([beams,] sensors, elements)")
        self.shape = shape = learning.shape(steering.shape[-1], steering.shape[-2])
        state, constraints = shape.state(learning.number_format), shape.constraints(learning.number_format)
        if beams is None:
            beams = len(steering) if steering.ndim == 3 else len(desired) if desired.ndim == 2 else 1
        self.beams = check_count(
            "beams", beams, 1, MOST_BYTES // max(state.nbytes + constraints.nbytes, 1024)
        )
        self.plan = Groups(shape, self._width(shape))
        self.state = Interleaved(state, self.beams, self.plan.width)
        self.constraints = Interleaved(constraints, self.beams, self.plan.width)
        self.constrain(steering, desired)
        self._last_errors: Reals | None = None
        if centres is None:
            form = learning.number_format
            (turns, sensors) = np.divmod(np.arange(shape.neurons), shape.sensors)
            centres = steering[..., sensors, :].copy()
            if form.fixed:
                centres = form.decode(STEERING, form.encode(STEERING, centres.view(float))).view(complex)
            centres *= np.reshape([shape.start_share(turn, form) for turn in turns], (-1, 1))
        self._put(self.state, "centres", centres)
        self.state.write("variances", shape.start_variance * (1 + 1j))
        for name in ("eta_w", "variance_floor"):
            self.state.write(name, self._checked(self.state, name, getattr(learning, name)).real)

    def constrain(self, steering: ArrayLike, desired: ArrayLike) -> None:
        """Replace the constraints with as many others. The networks keep what they have learnt."""
        fields = self._checked(self.constraints, "desired", desired)
        self._put(self.constraints, "steering", steering)
        self.constraints.write("desired", fields)
        self._suspect_errors = suspect_error(fields)
        self.scale_steps(np.abs(fields).max(axis=-1))

    def scale_steps(self, strongest: ArrayLike) -> None:
        """Divide the neurons' steps by the square of the `strongest` desired field, of all beams or of each.

        The gradients of centres and variances grow with the square of the field, and the paper's is 1.
        """
        self.strongest = np.maximum(strongest, 1.0)
        for name in ("eta_gamma", "eta_sigma"):
            scale = self.strongest**2 if self.learning.normalised else 1.0
            self.state.write(name, getattr(self.learning, name) / scale)

    def train(
        self,
        epochs: int = 1,
        *,
        shuffle: int | np.random.Generator | None = None,
        order: ArrayLike | None = None,
        progress: Progress = silent,
    ) -> Reals:
        """Run epochs, and return each one's mean squared error before its steps, as (B, epochs).

        Sensors take turns as listed, or shuffled each epoch from the seed `shuffle`, or in `order`
        (B, epochs, Q). `diverged` says whether a beam has been lost.
        """
        epochs, sensors = check_count("epochs", epochs, 0, MOST_ERRORS // self.beams), self.shape.sensors
        orders = None if order is None else self._checked_order(order, epochs)
        if not isinstance(shuffle, np.random.Generator | None):
            shuffle = np.random.default_rng(check_count("shuffle", shuffle, 0, 1 << 64))
        if orders is not None and shuffle:
            raise InputError("order: give this or shuffle, not both")
        mse = self._new_errors(epochs)
        chunk = max(self._work_a_call // self._work(), 1)
        for done in range(0, epochs, chunk):
            progress("Training", done / epochs)
            count = min(chunk, epochs - done)
            turns = None if orders is None else orders[:, done : done + chunk]
            if shuffle:
                turns = shuffle.permuted(
                    np.tile(np.arange(sensors), (count, self.beams, 1)), axis=2
                ).swapaxes(0, 1)
            self._run(mse[:, done : done + chunk], None if turns is None else self._filled_up(turns))
        return mse

    def diverged(self) -> NDArray[np.bool_]:
        """Which beams (B,) the last training has lost: blown up, or with no neuron near the boresight."""
        lost = np.zeros(self.beams, bool)
        if (errors := self._final_errors()) is not None:
            suspects = np.flatnonzero(~(errors < self._suspect_errors))
            state = self._fetched() if len(suspects) else self.state
            lost[suspects] = [is_lost(state, self.constraints, int(beam)) for beam in suspects]
        return lost

    def currents(self, steering: ArrayLike, *, allow_diverged: bool = False) -> Phasors:
        """The currents (B, P), before the amplifiers, for a steering vector (P,) or one a beam (B, P)."""
        if not allow_diverged and (lost := self.diverged().sum()):
            raise InputError(
                f"{lost} of {self.beams} beams have diverged: {ADVICE}. `diverged()` says which, and"
                " allow_diverged=True gives the currents all the same"
            )
        inputs = Interleaved(
            self.shape.constraints(self.learning.number_format, 1), self.beams, self.plan.width
        )
        elements = self.shape.elements
        vectors = phasors("steering", steering, np.inf, (elements,), (self.beams, elements))
        self._put(inputs, "steering", vectors[..., None, :])
        state = self._fetched()
        self._kernel(batch.excite).function()(state.buffer, inputs.buffer, len(state.buffer))
        return state.read("currents")

    def network(self, beam: int = 0) -> Network:
        """A copy of what one beam has learnt. LMS has only the bias, which is its currents."""
        beam, state = check_count("beam", beam, 0, self.beams - 1), self._fetched()
        weights, centres, variances = (state.read(name, beam) for name in ("weights", "centres", "variances"))
        if self.shape.neurons:
            return Network(weights.T, np.zeros_like(weights[0]), centres, variances)
        return Network(weights[:0].T, weights[0], centres, variances)

    def restore(self, network: Network) -> None:
        """Start every beam from this network."""
        neurons = self.shape.neurons
        if len(network.variances) != neurons or (neurons and np.any(network.bias)):
            raise InputError(f"network: must have {neurons} neurons{' and no bias' if neurons else ''}")
        weights = np.transpose(network.weights) if neurons else np.asarray(network.bias)[None]
        fields = {"weights": weights, "centres": network.centres, "variances": network.variances}
        checked = {name: self._checked(self.state, name, values) for name, values in fields.items()}
        if (checked["variances"].view(float) <= 0).any():
            raise InputError("variances: both parts must be positive")
        for name, values in checked.items():
            self.state.write(name, values)
        self._last_errors = None

    def trainer(self, epochs: int) -> Kernel:
        """The kernel that is quickest for a call of so many epochs."""
        form = self.learning.number_format
        tabled = self.plan.width == 1 and table_layout.worthwhile(self.shape, form, self.lanes, epochs)
        return self._kernel(batch.train_by_tables if tabled else batch.train)

    def _checked(self, store: Interleaved, name: str, values: ArrayLike) -> Phasors:
        """Values for a field, refused if they have another shape or would saturate."""
        field, number_format = store.layout[name], self.learning.number_format
        assert field.signal
        largest = largest_part(number_format, field.signal)
        return phasors(name, values, largest, field.shape, (self.beams, *field.shape))

    def _put(self, store: Interleaved, name: str, values: ArrayLike) -> None:
        store.write(name, self._checked(store, name, values))

    def _checked_order(self, order: ArrayLike, epochs: int) -> NDArray[Any]:
        orders, shape = np.asarray(order), (self.beams, epochs, self.shape.sensors)
        if (
            orders.shape != shape
            or orders.dtype.kind not in "iu"
            or ((orders < 0) | (orders >= shape[2])).any()
        ):
            raise InputError(f"order: must have the shape {shape} and hold indices of sensors")
        return orders

    def _filled_up(self, turns: NDArray[Any]) -> NDArray[np.int32]:
        """The orders, with rows for the copies that fill the last group."""
        order = np.zeros((len(self.state.buffer) * self.plan.width, *turns.shape[1:]), np.int32)
        order[: self.beams] = turns
        return order

    def _kernel(self, body: Any) -> Kernel:
        return Kernel(body, self.plan, self.learning.number_format)

    @property
    def lanes(self) -> int:
        """How many stored numbers one of this processor's registers holds."""
        return host_vector_bytes() // self.learning.number_format.word_bytes

    def _width(self, shape: Shape) -> int:
        lanes, small = self.lanes, shape.elements * shape.rows <= _MOST_WEIGHTS_ACROSS_BEAMS
        return lanes if small and self.beams > max(lanes // 2, 1) else 1

    def _work(self) -> int:
        """Weight steps an epoch, with a step's fixed cost counted as 64."""
        return self.beams * self.shape.sensors * (self.shape.elements * self.shape.rows + 64)

    def _fetched(self) -> Interleaved:
        """The state, up to date in this machine's memory."""
        return self.state

    def _new_errors(self, epochs: int) -> Reals:
        return np.empty((self.beams, epochs))

    def _final_errors(self) -> Reals | None:
        """Each beam's error in its last epoch, unless it has had none since it was set."""
        return self._last_errors

    def _run(self, errors: Reals, order: NDArray[np.int32] | None) -> None:
        """Train for as many epochs as `errors` (beams, epochs) has room for."""
        epochs, form = errors.shape[1], self.learning.number_format
        states, constraints, width = self.state.buffer, self.constraints.buffer, self.plan.width
        mse = np.empty((len(states), epochs, width), form.dtype(MSE))
        train = (self.trainer(epochs) if order is None else self._kernel(batch.train_in_order)).function()

        def share(start: int, stop: int) -> None:
            groups = slice(start, stop)
            turns = (
                () if order is None else (order[start * width : stop * width], allocate(constraints.shape[1]))
            )
            train(states[groups], constraints[groups], mse[groups], epochs, stop - start, *turns)

        threads = min(self.threads, len(states), self._work() * epochs // _WORK_A_THREAD)
        if threads <= 1:
            share(0, len(states))
        else:
            edges = [len(states) * k // threads for k in range(threads + 1)]
            with ThreadPoolExecutor(threads - 1) as pool:
                others = pool.map(share, edges[1:-1], edges[2:])
                share(*edges[:2])
                list(others)
        errors[:] = mse.transpose(0, 2, 1).reshape(-1, epochs)[: self.beams]
        if form.fixed:
            errors *= form.lsb(MSE)
        self._last_errors = errors[:, -1].copy()
