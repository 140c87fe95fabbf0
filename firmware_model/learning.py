"""One update as it flies: the counters, whether the feedback is credible, and the mode that follows."""

from edgebf.firmware_model.state import Mode, Status
from edgebf.kernels.compiler.flow import Variable, loop, when
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.numbers.functions import constant, divide, from_int
from edgebf.kernels.paper_tracking import rule as paper
from edgebf.kernels.paper_tracking.sizes import PaperSizes
from edgebf.kernels.tracking import built_in, settings, sky
from edgebf.kernels.tracking.screening import is_present, remember
from edgebf.kernels.tracking.sizes import COUNT, SHARE, Sizes
from edgebf.kernels.tracking.update import Update


def count_idle(state: Record, idle: View) -> Flag:
    """Count one more excitation with nothing to learn from. After too many, hold and say so."""
    idle[()] = count = (idle[()] + 1).min(settings.HOLD_AFTER + 1)
    held: Flag = count > settings.HOLD_AFTER
    with when(held):
        state.mode[()] = state.mode[()].where(state.mode[()].equals(Mode.FAULT), Mode.HOLD)
    return held


def show_confidence(state: Record) -> None:
    """Of the two modes in which it learns, take the one that says whether it corrects."""
    mode, flown = state.mode[()], Int.of(Mode.TRACK).where(state.confidence[()] > 0, Mode.OPEN_LOOP)
    state.mode[()] = flown.where(mode.equals(Mode.TRACK) | mode.equals(Mode.OPEN_LOOP), mode)


def _count_repeat(state: Record, passed: Flag) -> None:
    """Average a repeat into the failure rate. That starts at 1, so the feedback must prove itself."""
    repeats, rate = (state.repeats[()] + 1).min(settings.FAILURE_WINDOW), state.failure_rate[()]
    rate += divide(constant(1, SHARE).where(~passed, 0.0) - rate, from_int(repeats, 64).fit(COUNT), SHARE)
    state.repeats[()], state.failure_rate[()] = repeats, rate.max(1e-6)  # never subnormal
    credible = (rate < settings.CREDIBLE_RATE) | state.credible[()].equals(1) & (rate < settings.FAULT_RATE)
    state.credible[()] = credible.to_int()


def learn(state: Record, sizes: Sizes, count: Int, measurements: View) -> Int:
    """Learn from the measurements of excitation or test slot number `count`, and return the status."""
    update, present = Update(state, sizes, count, measurements), Variable(Int.of(0))
    for sensor in loop(sizes.sensors):
        present.set(present.get() + is_present(measurements[sensor]).to_int())
    state.missing[()] += sizes.sensors - present.get()
    usable = (
        (present.get() > 0) & (state.has_network[()] > 0) if sizes.built_in else is_present(measurements[0])
    )
    with when(usable & (state.sent_frames[()] > sizes.delay)):
        if isinstance(sizes, PaperSizes):
            paper.learn(update, sizes)
        else:
            (built_in if sizes.built_in else sky).learn(update)
    used, wild, learnt = update.used.get(), update.wild.get(), update.learnt.get() > 0
    # Sensors that are set aside count neither for the feedback nor against it.
    with when((used + wild > 0) | update.matched.get().equals(0)):
        state.idle[()] = state.idle[()].where(~update.valid, 0)
        with when(update.repeated):
            _count_repeat(state, update.valid & (wild * settings.USED_TO_WILD <= used))
        with when(~update.credible):
            state.mode[()] = Int.of(Mode.ACQUIRE).where(state.repeats[()] < settings.TRIAL, Mode.FAULT)
    remember(state, sizes, measurements)
    state.wild[()] += wild
    with when(learnt):
        state.updates[()] += 1
        state.used[()] += used
        enough = settings.COVERAGE * sizes.elements
        state.covered[()] = covered = (state.covered[()] + used).min(enough)
        tracking = (covered >= enough) & update.credible & (update.on_target.get() > 0)
        state.mode[()] = Int.of(Mode.TRACK).where(tracking, Mode.ACQUIRE)
        show_confidence(state)
    return Int.of(Status.OK).where(
        learnt | (state.repeats[()] < settings.TRIAL) & update.valid, Status.REJECTED
    )
