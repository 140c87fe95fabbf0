"""One update as it flies: whether to believe the measurements, what to learn, and the mode that follows."""

from collections.abc import Iterator
from contextlib import contextmanager

from edgebf.firmware_model.state import Mode, Status
from edgebf.kernels.compiler.flow import Variable, loop, when
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.numbers.functions import constant, divide, from_int
from edgebf.kernels.tracking import built_in, paper_rule, probe_receivers, rule, settings, sky
from edgebf.kernels.tracking.innovation import Gathered, Rows, gather, repeats
from edgebf.kernels.tracking.screening import is_present, is_set_aside, remember
from edgebf.kernels.tracking.sizes import COUNT, SHARE, Sizes


def _hold(state: Record) -> None:
    state.mode[()] = state.mode[()].where(state.mode[()].equals(Mode.FAULT), Mode.HOLD)


def wait_for_slot(state: Record) -> None:
    """Count a beam, and hold if too many have passed with no test slot."""
    state.beams_since_slot[()] = (state.beams_since_slot[()] + 1).min(settings.PATIENCE + 1)
    with when(state.beams_since_slot[()] > settings.PATIENCE):
        _hold(state)


def show_confidence(state: Record, sizes: Sizes) -> None:
    """Of the two modes in which the Kalman rule learns, take the one that says whether it corrects."""
    if sizes.kalman:
        mode = state.mode[()]
        flown = Int.of(Mode.TRACK).where(state.confidence[()] > 0, Mode.OPEN_LOOP)
        state.mode[()] = flown.where(mode.equals(Mode.TRACK) | mode.equals(Mode.OPEN_LOOP), mode)


def wait(state: Record, sizes: Sizes) -> None:
    """Count an excitation, and hold if too many have passed with nothing usable."""
    state.idle[()] = (state.idle[()] + 1).min(settings.PATIENCE + 1)
    with when(state.idle[()] > settings.PATIENCE):
        _hold(state)
        state.covered[()] = 0
        if sizes.kalman:  # the error grows unseen meanwhile, so its average starts again
            state.memory[()] = state.memory[()].min(settings.HELD_MEMORY) if sizes.built_in else 0.0


def _weigh(state: Record, sound: Flag) -> None:
    """Count a repeat for the feedback or against it. It starts with one against, so it must prove itself."""
    trials = (state.trials[()] + 1).min(round(settings.DOUBT_MEMORY))
    doubt = state.doubt[()]
    doubt += divide(constant(1, SHARE).where(~sound, 0.0) - doubt, from_int(trials, 64).fit(COUNT), SHARE)
    state.trials[()], state.doubt[()] = trials, doubt.max(1e-6)
    believed = (doubt < settings.DOUBT_CLEAR) | state.believed[()].equals(1) & (doubt < settings.DOUBT_FAULT)
    state.believed[()] = believed.to_int()


class _Update:
    """Counts what one update's measurements come to, as its branches run."""

    def __init__(self, state: Record, sizes: Sizes, count: Int, measurements: View) -> None:
        self.state, self.sizes, self.count, self.measurements = state, sizes, count, measurements
        self.frame, self.repeated = count & sizes.frames - 1, repeats(count)
        self.used, self.wild, self.learnt = (Variable(Int.of(0)) for _ in range(3))
        self.matched = Variable(Int.of(1))

    @property
    def sound(self) -> Flag:
        return (self.used.get() > self.wild.get()) & (self.matched.get() > 0)

    @property
    def testifies(self) -> Flag:
        """Whether it says anything for the feedback or against it. Sensors that are set aside do not."""
        return (self.used.get() + self.wild.get() > 0) | self.matched.get().equals(0)

    @property
    def believed(self) -> Flag:
        flag: Flag = self.state.believed[()].equals(1)
        return flag

    def from_sky(self) -> None:
        state, sizes, measurements = self.state, self.sizes, self.measurements
        self.wild.set(Int.of(1))
        sky.expect(state, sizes, self.frame)
        with when(sky.find_gain(state, sizes, self.frame, measurements[0])):
            self.wild.set(Int.of(0))
            with when(self.repeated):
                self.matched.set(sky.repeat_matches(state, sizes, measurements).to_int())
            with when(~is_set_aside(state, sizes, 0)):
                self._with_sky_gain()

    def _with_sky_gain(self) -> None:
        state, sizes = self.state, self.sizes
        paired = self.repeated & is_present(self.measurements[1]) & ~is_set_aside(state, sizes, 1)
        gathered = self._gather(sky.rows(state, sizes, self.count, self.repeated))
        if not sizes.direct:  # the first sensor counts only if another had a use for its gain
            self.used.set(gathered.used + (paired | (gathered.used + gathered.wild > 0)).to_int())
        # It learns from the start, until a repeat fails. The Kalman rule applies none of that until
        # the feedback is believed.
        trials = state.trials[()]
        unrefuted = (state.doubt[()] * from_int(trials, 64) < 1.5) & (trials < settings.TRIAL)
        with self._learning(self.believed | unrefuted):
            sky.constrain(state, sizes, self.repeated)
            if sizes.kalman:
                self._filter(gathered)
                with when(self.believed):
                    rule.judge(state, sizes)
            else:
                paper_rule.learn(state, sizes)

    def from_probes(self) -> None:
        state, sizes, measurements = self.state, self.sizes, self.measurements
        built_in.expect(state, sizes)
        with when(self.repeated):
            self.matched.set(probe_receivers.repeat_matches(state, sizes, measurements).to_int())
        gathered = self._gather(built_in.rows(state, sizes, self.frame, measurements))
        decided = probe_receivers.name_broken(state, sizes, self.count)
        with self._learning(self.believed):
            built_in.constrain(state, sizes)
            self._filter(gathered)
            # A probe that is breaking teaches a little before it is set aside. That must not be flown.
            with when(decided):
                rule.judge(state, sizes)
                rule.trust(state, sizes)
                built_in.compensate(state, sizes, self.count)

    def _gather(self, rows: Rows) -> Gathered:
        gathered = gather(self.state, self.sizes, rows, self.measurements)
        self.used.set(gathered.used)
        self.wild.set(gathered.wild)
        return gathered

    @contextmanager
    def _learning(self, allowed: Flag) -> Iterator[None]:
        with when(self.sound & allowed):
            yield
            self.learnt.set(Int.of(1))

    def _filter(self, gathered: Gathered) -> None:
        rule.adapt(self.state, self.sizes, gathered.information)
        rule.correct(self.state, self.sizes, gathered.information)


def learn(state: Record, sizes: Sizes, count: Int, measurements: View) -> Int:
    """Learn from the measurements of excitation or test slot number `count`, and return the status."""
    update, present = _Update(state, sizes, count, measurements), Variable(Int.of(0))
    for sensor in loop(sizes.sensors):
        present.set(present.get() + is_present(measurements[sensor]).to_int())
    state.missing[()] += sizes.sensors - present.get()
    usable = (
        (present.get() > 0) & (state.has_network[()] > 0) if sizes.built_in else is_present(measurements[0])
    )
    with when(usable & (state.sent_frames[()] > sizes.delay)):
        (update.from_probes if sizes.built_in else update.from_sky)()
    with when(update.testifies):
        state.idle[()] = state.idle[()].where(~update.sound, 0)
        with when(update.repeated):
            _weigh(state, update.sound & (update.wild.get() * settings.USED_TO_WILD <= update.used.get()))
        with when(state.believed[()].equals(0)):
            state.mode[()] = Int.of(Mode.ACQUIRE).where(state.trials[()] < settings.TRIAL, Mode.FAULT)
    if sizes.screens:
        remember(state, sizes, measurements)
    state.wild[()] += update.wild.get()
    with when(update.learnt.get() > 0):
        state.updates[()] += 1
        state.used[()] += update.used.get()
        enough = settings.COVERAGE * sizes.elements
        state.covered[()] = (state.covered[()] + update.used.get()).min(enough)
        settled = Int.of(Mode.TRACK)
        if sizes.direct:  # after a jump in direction its beam still points the old way
            settled = settled.where(state.aimed[update.frame].power() > settings.AIMED_POWER, Mode.ACQUIRE)
        state.mode[()] = Int.of(Mode.ACQUIRE).where((state.covered[()] < enough) | ~update.believed, settled)
        show_confidence(state, sizes)
    proving = (state.trials[()] < settings.TRIAL) & update.sound
    return Int.of(Status.OK).where((update.learnt.get() > 0) | proving, Status.REJECTED)
