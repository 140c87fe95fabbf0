"""The kernels against the network written out in full: every centre, in float64, with SciPy's logsumexp."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from edgebf.base.errors import InputError
from edgebf.equalizer.bayesian import Equalizer, Structure
from edgebf.equalizer.channel import Channel
from edgebf.kernels.compiler.kernel import Kernel

THREE = [0.3482, 0.8704, 0.3482]
BPSK, QPSK = [1, -1], np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j]) / np.sqrt(2)
CASES = {
    "trellis": (Channel(THREE, polynomial=[0, 1, 0.2, -0.1]), Structure(4, 2)),
    "late": (Channel([0.3, 0.5j, 1]), Structure(2, 3)),
    "qpsk": (Channel([0.5 + 0.2j, 1], modulation="qpsk"), Structure(3, 0)),
    "cochannel": (Channel([0.5, 1], cochannel=[0.346, 0.0692]), Structure(2, 1)),
    "long": (Channel([0.2, 0.4, 1, -0.5, 0.3, 0.2, 0.1]), Structure(3, 2)),
    "longer": (Channel([0.2, 0.4, 1, -0.5, 0.3, 0.2, 0.1, 0.1, -0.1]), Structure(2, 2)),
    "small": (Channel(THREE), Structure(2, 1)),
    "one tap": (Channel([0.7j], modulation="qpsk"), Structure(1, 0)),
    "qpsk looped": (Channel([0.4, 1j, 0.3], modulation="qpsk"), Structure(3, 2)),
    "feedback": (Channel([0.227, 0.46, 0.688, 0.46, 0.227]), Structure(6, 5, feedback=True)),
    "qpsk feedback": (Channel([0.4, 1j, 0.3], modulation="qpsk", cochannel=[0.1]), Structure(2, 1, True)),
}


def exponents(channel, structure, snr_db, samples, decided=None):
    """-distance / width for each sample and centre, and each centre's decided symbol."""
    order, delay = structure.order, structure.delay
    alphabet = QPSK if channel.modulation == "qpsk" else BPSK

    def through(taps):
        runs = np.array(list(product(alphabet, repeat=order + len(taps) - 1)))
        return runs, np.stack([runs[:, age : age + len(taps)] @ taps for age in range(order)], axis=1)

    runs, centres = through(channel.taps)
    centres = np.polyval(channel.polynomial[::-1], centres)
    if channel.cochannel is not None:
        others = through(channel.cochannel)[1]
        runs, centres = runs.repeat(len(others), axis=0), (centres[:, None] + others).reshape(-1, order)
    width = np.sum(np.abs(channel.taps) ** 2) / 10 ** (snr_db / 10) * (1 if np.iscomplexobj(samples) else 2)
    inputs = np.stack([np.r_[np.zeros(age), samples][: len(samples)] for age in range(order)], axis=1)
    terms = -(np.abs(inputs[:, None] - centres) ** 2).sum(axis=2) / width
    if structure.feedback:
        signs = 1 - 2.0 * decided
        symbols = signs[:, 0] if signs.shape[1] == 1 else signs @ [1, 1j] / np.sqrt(2)
        for back in range(1, runs.shape[1] - delay):
            past = np.r_[[alphabet[0]] * back, symbols][: len(samples)]
            terms[~np.isclose(past[:, None], runs[:, delay + back])] = -np.inf
    return terms, runs[:, delay]


def true_llr(channel, *arguments):
    terms, symbols = exponents(channel, *arguments)
    parts = [symbols.real, symbols.imag][: channel.bits]
    return np.stack(
        [logsumexp(terms[:, s > 0], axis=1) - logsumexp(terms[:, s < 0], axis=1) for s in parts], 1
    )


@pytest.mark.parametrize(
    ("case", "form", "error"),
    [(case, "float32", 1e-4) for case in CASES]
    + [(case, "q15", 0.03) for case in ("trellis", "qpsk", "feedback", "cochannel")]
    + [("trellis", "float64", 1e-10), ("feedback", "float64", 1e-10), ("late", "q31", 1e-4)],
)
def test_llr_is_the_full_networks(case, form, error):
    channel, structure = CASES[case]
    for snr_db in (0, 12):
        _, samples = channel.transmit(300, snr_db)
        bits, llr = Equalizer(channel.states(snr_db), structure, format=form).process(samples)
        expected = true_llr(channel, structure, snr_db, samples, bits)
        np.testing.assert_allclose(
            llr, expected.clip(-128, 128) if "q" in form else expected, atol=error, rtol=error / 10
        )
        assert (bits == (expected < 0))[np.abs(expected) > error].all()


@pytest.mark.parametrize(("case", "form", "error"), [("late", "float32", 1e-4), ("cochannel", "q15", 0.01)])
def test_plain_and_normalised_outputs_are_equations_1_and_2(case, form, error):
    channel, structure = CASES[case]
    _, samples = channel.transmit(300, 8)
    terms, symbols = exponents(channel, structure, 8, samples)
    plain = np.exp(terms) @ symbols.real
    for soft, expected in (("plain", plain), ("normalised", plain / np.exp(terms).sum(axis=1))):
        output = Equalizer(channel.states(8), structure, format=form, soft=soft).process(samples).soft
        np.testing.assert_allclose(output[:, 0], expected, atol=error)


@pytest.mark.parametrize("case", ["trellis", "feedback"])
@pytest.mark.parametrize("form", ["float64", "float32", "q15"])
def test_right_where_every_exponential_underflows(case, form):
    channel, structure = CASES[case]
    _, samples = channel.transmit(400, 15)  # far noisier than the equalizer expects
    samples[20::40] = np.resize([300, -300, 30, -3], 10)
    equalizer = Equalizer(channel.states(70), structure, format=form)
    bits, llr = equalizer.process(samples)
    seen = samples.clip(-equalizer.full_scale, equalizer.full_scale) if form == "q15" else samples
    assert (np.exp(exponents(channel, structure, 70, seen, bits)[0]) == 0).all()
    expected = true_llr(channel, structure, 70, seen, bits)
    assert (bits == (expected < 0)).all()
    if form != "q15":
        np.testing.assert_allclose(llr, expected, rtol=0.01)


@pytest.mark.parametrize("form", ["float32", "q15"])
def test_the_largest_outlier_decides_as_a_large_one(form):
    channel, structure = CASES["trellis"]
    _, samples = channel.transmit(200, 15)
    outputs = []
    for size in (500, 1e308):
        samples[20::40] = size
        outputs.append(Equalizer(channel.states(15), structure, format=form).process(samples))
    assert np.isfinite(outputs[1].soft).all()
    assert (outputs[0].bits == outputs[1].bits).all()


TRACKED = (Channel([0.4, 1j, 0.3], modulation="qpsk"), Structure(3, 2, True, tracking=0.01))


@pytest.mark.parametrize("form", ["float32", "q15"])
@pytest.mark.parametrize("case", [CASES["small"], CASES["qpsk"], CASES["feedback"], TRACKED])
@given(cuts=st.lists(st.integers(0, 400), max_size=12))
def test_blocks_of_any_size_give_the_same_output(case, form, cuts):
    channel, structure = case
    _, samples = channel.transmit(400, 10)
    equalizer = Equalizer(channel.states(10), structure, format=form)
    whole = equalizer.process(samples)
    equalizer.reset()
    pieces = [equalizer.process(piece) for piece in np.split(samples, sorted([*cuts, 1, 2, 3]))]
    for one, many in zip(whole, zip(*pieces, strict=True), strict=True):
        assert np.array_equal(one, np.concatenate(many))


@pytest.mark.parametrize("case", [CASES["trellis"], TRACKED])
def test_fixed_point_is_the_same_without_vectors_and_stays_in_its_buffers(case):
    channel, structure = case
    _, samples = channel.transmit(133, 10)
    equalizer = Equalizer(channel.states(10), structure, format="q15")
    outputs, size = [], 133 * channel.bits
    for kernel in (equalizer.kernel, Kernel(equalizer.kernel.body, equalizer.sizes, equalizer.format, 0)):
        state = np.r_[equalizer.state, np.full(256, 77, np.uint8)]
        bits, soft = np.full((size + 64, 1), 77, np.uint8), np.full((size + 64, 1), 77, np.int16)
        kernel.function()(state, equalizer.encode(samples), 133, bits, soft)
        assert (state[-256:] == 77).all() and (bits[size:] == 77).all() and (soft[size:] == 77).all()
        outputs.append(soft)
    assert np.array_equal(*outputs)


@pytest.mark.parametrize(
    ("channel", "structure", "form"),
    [
        (*TRACKED, "float32"),
        (*TRACKED, "q15"),
        (Channel([0.3, 0.5, 1]), Structure(3, 2, tracking=0.01), "float32"),
    ],
)
def test_tracking_follows_a_channel_that_drifts(channel, structure, form):
    symbols, clean = channel.transmit(20_000, 100)
    noise = channel.transmit(20_000, 20)[1] - clean
    drift = np.linspace(0, 1, 20_000)
    gain = np.exp(6j * drift) if channel.bits == 2 else 1 - 0.6 * drift
    sent = np.stack([symbols.real, symbols.imag][: channel.bits], axis=1)[:-2] < 0
    tracker = Equalizer(channel.states(20), structure, format=form)
    errors = (tracker.process(clean * gain + noise).bits[2:] != sent).mean()
    fixed = Equalizer(channel.states(20), replace(structure, tracking=0), format=form)
    assert errors < 0.01 < 0.03 < (fixed.process(clean * gain + noise).bits[2:] != sent).mean()
    np.testing.assert_allclose(tracker.states.levels, channel.states(20).levels * gain[-1], atol=0.12)


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        (
            Structure(20, 3),
            "4,194,304 states, past the limit of 65,536; lower the order, or use decision feedback",
        ),
        (Structure(20, 19, True), "1,048,576 states.*lower the delay"),
        (Structure(40, 3, True), "order: 40 is past the limit of 29"),
        (Structure(4, 6), "delay: 6 is out of range.*from 0 to 5"),
        (Structure(4, -1), "delay: -1 is out of range"),
        (Structure(0, 0), "order: 0"),
        (Structure(4, 2, tracking=float("nan")), "tracking"),
    ],
)
def test_impossible_structures_are_refused(structure, message):
    with pytest.raises(InputError, match=message):
        Equalizer(Channel(THREE).states(10), structure)


@pytest.mark.parametrize(
    ("samples", "message"), [([0, 1, np.nan], "value 2 .* is nan"), ([1j], "complex"), ([[1.0]], "one row")]
)
def test_bad_samples_are_refused_and_leave_the_stream_alone(samples, message):
    equalizer = Equalizer(Channel(THREE).states(10))
    before = equalizer.state.copy()
    with pytest.raises(InputError, match=message):
        equalizer.process(samples)
    assert np.array_equal(before, equalizer.state)
