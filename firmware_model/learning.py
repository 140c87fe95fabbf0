"""One update as it flies: whether to believe the measurements, what to learn, and the mode that follows."""

from edgebf.firmware_model.state import Mode, Status
from edgebf.kernels.flow import Variable, loop, when
from edgebf.kernels.functions import constant, divide, from_int
from edgebf.kernels.lanes import Flag, Int
from edgebf.kernels.memory import Record, View
from edgebf.kernels.tracking import paper_rule, rule, settings, sky
from edgebf.kernels.tracking.innovation import Gathered, gather, is_present, repeats
from edgebf.kernels.tracking.sizes import COUNT, GROUPS, POWER, SHARE, Sizes

_TRIAL = 8  # repeats, before which feedback that has not been proved is no fault yet


def wait(state: Record) -> None:
    """Count an excitation, and hold if too many have passed with nothing usable."""
    state.idle[()] = (state.idle[()] + 1).min(settings.PATIENCE + 1)
    with when(state.idle[()] > settings.PATIENCE):
        state.mode[()] = state.mode[()].where(state.mode[()].equals(Mode.FAULT), Mode.HOLD)
        state.covered[()] = 0
        for group in range(GROUPS):  # the error grows unseen meanwhile, so its average starts again
            state.memory[group] = 0.0


def _weigh(state: Record, sound: Flag) -> None:
    """Count a repeat for the feedback or against it. It starts with one against, so it must prove itself."""
    trials = (state.trials[()] + 1).min(round(settings.DOUBT_MEMORY))
    doubt = state.doubt[()]
    doubt += divide(constant(1, SHARE).where(~sound, 0.0) - doubt, from_int(trials, 64).fit(COUNT), SHARE)
    state.trials[()], state.doubt[()] = trials, doubt.max(1e-6)
    believed = (doubt < settings.DOUBT_CLEAR) | state.believed[()].equals(1) & (doubt < settings.DOUBT_FAULT)
    state.believed[()] = believed.to_int()


def _step(state: Record, sizes: Sizes, gathered: Gathered, repeated: Flag) -> None:
    sky.constrain(state, sizes, repeated)
    if not sizes.kalman:
        paper_rule.learn(state, sizes)
        return
    rule.correct(state, sizes, gathered.information)
    rule.adapt(state, sizes, gathered.information)
    rule.judge(state, sizes, (state.converter_noise[()] * state.loss[()]).fit(POWER))


def learn(state: Record, sizes: Sizes, count: Int, measurements: View) -> Int:
    """Learn from the measurements of excitation number `count`, and return the status."""
    frame, repeated = count & sizes.frames - 1, repeats(count)
    used, wild, present, learnt = (Variable(Int.of(0)) for _ in range(4))
    for sensor in loop(sizes.sensors):
        present.set(present.get() + is_present(measurements[sensor]).to_int())
    state.missing[()] += sizes.sensors - present.get()
    with when(is_present(measurements[0]) & (state.sent_frames[()] > sizes.delay)):
        wild.set(Int.of(1))
        sky.expect(state, sizes, frame)
        matched = Variable(Int.of(1))
        with when(sky.find_gain(state, sizes, frame, measurements[0])):
            with when(repeated):
                matched.set(sky.repeat_matches(state, sizes, measurements).to_int())
            gathered = gather(state, sizes, sky.rows(state, sizes, frame, repeated), measurements)
            used.set(gathered.used + int(not sizes.direct))
            wild.set(gathered.wild)
            state.idle[()] = 0
            with when((used.get() > wild.get()) & state.believed[()].equals(1) & (matched.get() > 0)):
                _step(state, sizes, gathered, repeated)
                learnt.set(Int.of(1))
        with when(repeated):
            _weigh(state, (used.get() > wild.get()) & (matched.get() > 0))
        with when(state.believed[()].equals(0)):
            state.mode[()] = Int.of(Mode.ACQUIRE).where(state.trials[()] < _TRIAL, Mode.FAULT)
    state.wild[()] += wild.get()
    with when(learnt.get() > 0):
        state.updates[()] += 1
        state.used[()] += used.get()
        enough = settings.COVERAGE * sizes.elements
        state.covered[()] = (state.covered[()] + used.get()).min(enough)
        settled = Int.of(Mode.TRACK)
        if sizes.kalman:
            settled = settled.where(state.confidence[()] > 0, Mode.OPEN_LOOP)
        state.mode[()] = Int.of(Mode.ACQUIRE).where(state.covered[()] < enough, settled)
    proving = (state.trials[()] < _TRIAL) & (used.get() > wild.get())
    return Int.of(Status.OK).where((learnt.get() > 0) | proving, Status.REJECTED)
