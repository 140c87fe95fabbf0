"""An excitation and an update under the paper's rule. It shares sky feedback's handling of measurements."""

from dataclasses import replace

from edgebf.kernels.compiler.flow import Block, Variable, blocks, when
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Record
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.functions import complex_ratio
from edgebf.kernels.compiler.numbers.sums import ComplexSum
from edgebf.kernels.paper_tracking import network
from edgebf.kernels.paper_tracking.sizes import PaperSizes
from edgebf.kernels.tracking import sky
from edgebf.kernels.tracking.excitation import send, sent_weights
from edgebf.kernels.tracking.residual import as_field
from edgebf.kernels.tracking.sizes import CURRENT, ERROR
from edgebf.kernels.tracking.steering import steer
from edgebf.kernels.tracking.update import Update

# Shares of the nominal power towards the boresight, above which a direct form finds the gain, and tracks.
_GAIN_POWER, _TRACKING_POWER = 0.1, 0.25


def excite(state: Record, sizes: PaperSizes, count: Int) -> Flag:
    """Store the currents, codes and probes of excitation number `count`. Say if the drive limit cut any."""

    def wanted(block: Block) -> Complex:
        output, nominal = state.currents[block], state.nominal[block]
        correction = (output * state.steer[block].conj() - nominal if sizes.direct else output).fit(CURRENT)
        if sizes.learns:
            state.correction[block] = correction
        weights: Complex = nominal + correction
        return weights.fit(CURRENT)

    steer(state, sizes, [state.boresight[axis] for axis in range(3)])
    network.output(state, sizes)
    limited, frame = send(state, sizes, count, wanted), count & sizes.frames - 1
    sums = ComplexSum(sizes.elements), ComplexSum(sizes.elements)
    for block in blocks(sizes.elements) if sizes.learns else ():
        sent, nominal = sent_weights(state, block), state.nominal[block]
        state.sent[frame, block] = sent - nominal - state.correction[block]
        for total, weights in zip(sums, (sent, nominal), strict=True):
            total.add(weights)
    if sizes.learns and sizes.direct:
        sent, nominal = (as_field(state, sizes, total) for total in sums)
        state.aimed[frame] = complex_ratio(sent, nominal, ERROR)
    return limited


def learn(update: Update, sizes: PaperSizes) -> None:
    """Step the network by a fixed share of each sensor's error."""
    state = update.state
    sky.expect(state, sizes, lambda block: state.sent[update.frame, block])
    if sizes.direct:
        _learn_direct(update, sizes)
        return
    peak = sky.boresight_field(update, lambda block: state.expected[block])
    with sky.with_gain(update, sky.find_gain(state, peak, update.measurements[0])):
        update.find_step(sky.measurement_model(update), lambda *_: state.weight_step[()])
        sky.count_first_sensor(update)
        with sky.learning(update):
            sky.constrain(update)
            network.descend(state, sizes)


def _learn_direct(update: Update, sizes: PaperSizes) -> None:
    """A direct form learns the beam's level too, and has no prediction to tell a broken sensor by."""
    state, found = update.state, Variable(Int.of(1))
    aimed = state.aimed[update.frame]
    peak = (sky.boresight_field(update, lambda block: state.nominal[block]) * aimed).fit(ERROR)
    # A beam that points elsewhere, as after a jump in direction, shows nothing of the gain. It still learns.
    with when(aimed.power() > _GAIN_POWER):
        found.set(sky.find_gain(state, peak, update.measurements[0]).to_int())
    update.on_target.set((aimed.power() > _TRACKING_POWER).to_int())
    with sky.with_gain(update, found.get() > 0):
        model = replace(sky.measurement_model(update), first=0, suspicion=None)
        update.find_step(model, lambda *_: state.weight_step[()])
        with sky.learning(update):
            sky.turn_gradient(state, sizes)
            for block in blocks(sizes.elements):
                state.gradient[block] *= state.steer[block]
            network.descend(state, sizes)
