"""Nanoseconds a symbol on one core, against NumPy and plain C: `python bench/equalizer/speed.py`.

Every peer gives float32 log-likelihood ratios that survive underflow, and is checked against ours.
"""

import ctypes
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from edgebf.equalizer import Channel, Equalizer, Structure

COUNT, SNR_DB = 1 << 16, 14
THREE, FIVE = [0.3482, 0.8704, 0.3482], [0.227, 0.46, 0.688, 0.46, 0.227]
AGAINST_PEERS = [(THREE, 2, 1), ([0.5, 1], 3, 1), (THREE, 6, 3), (FIVE, 4, 3)]
ALONE = {
    "256 states, float64": (Channel(THREE), Structure(6, 3), "float64"),
    "256 states, q15": (Channel(THREE), Structure(6, 3), "q15"),
    "4,096 states": (Channel(THREE), Structure(10, 5), "float32"),
    "QPSK, 256 states": (Channel([0.5j, 1], modulation="qpsk"), Structure(3, 1), "float32"),
    "7 taps, 256 states": (Channel([0.1, *FIVE, 0.1]), Structure(2, 3), "float32"),
    "feedback, 16 states": (Channel(FIVE), Structure(4, 3, feedback=True), "float32"),
    "feedback, 256 states": (Channel(FIVE), Structure(8, 7, feedback=True), "float32"),
    "tracking, 64 states": (Channel(THREE), Structure(4, 2, tracking=0.005), "float32"),
}


def median_ns(function):
    """The median of the runs that fit in 0.2 s (five at least), in this thread's processor time."""
    function()
    times = []
    while len(times) < 5 or sum(times) < 2e8:
        start = time.thread_time_ns()
        function()
        times.append(time.thread_time_ns() - start)
    return np.median(times) / COUNT


def numpy_network(padded, centres, sharpness, block):
    """One matrix product a block gives every exponent, and the rest works in place."""
    order = centres.shape[-1]
    flat = centres.reshape(-1, order)
    weights = np.column_stack([2 * flat[:, ::-1], -(flat**2).sum(axis=1)]) * sharpness
    windows = np.lib.stride_tricks.sliding_window_view(padded, COUNT)
    inputs, llr = np.ones((order + 1, block), np.float32), np.empty(COUNT, np.float32)
    terms = np.empty((2, len(flat) // 2, block), np.float32)
    for k in range(0, COUNT, block):
        inputs[:-1] = windows[:, k : k + block]
        np.matmul(weights, inputs, out=terms.reshape(-1, block))
        top = terms.max(axis=1)
        terms -= top[:, None]
        np.maximum(terms, -28, out=terms)  # subnormals would slow it
        sums = np.exp(terms, out=terms).sum(axis=1)
        llr[k : k + block] = top[0] - top[1] + np.log(sums[0] / sums[1])
    return llr < 0, llr


def c_library(folder, taps, order, delay):
    target = Path(folder) / f"{taps}_{order}.so"
    sizes = [f"-DTAPS={taps}", f"-DORDER={order}", f"-DDELAY={delay}"]
    flags = ["-O3", "-march=native", "-ffast-math", "-mprefer-vector-width=512", "-fPIC"]
    source = Path(__file__).with_name("plain_equalizer.c")
    # Linked apart: with -ffast-math the library would switch subnormals off for the whole process.
    subprocess.run(["cc", *flags, *sizes, "-c", source, "-o", target.with_suffix(".o")], check=True)
    subprocess.run(["cc", "-shared", target.with_suffix(".o"), "-o", target, "-lm"], check=True)
    return ctypes.CDLL(str(target))


def call_c(function, samples, table, sharpness):
    bits, llr = np.empty(COUNT, np.uint8), np.empty(COUNT, np.float32)
    function(samples.ctypes, COUNT, table.ctypes, ctypes.c_float(sharpness), bits.ctypes, llr.ctypes)
    return bits, llr


def against_peers(folder, taps, order, delay):
    channel = Channel(taps)
    states = channel.states(SNR_DB)
    padded = np.r_[np.zeros(order - 1), channel.transmit(COUNT, SNR_DB)[1]].astype(np.float32)
    samples, sharpness = padded[order - 1 :], 1 / states.width
    centres, digits = states.centres(order, delay)
    centres = np.stack([centres[digits == 0], centres[digits == 1]]).astype(np.float32)
    ours, library = Equalizer(states, Structure(order, delay)), c_library(folder, len(taps), order, delay)
    peers = {
        "NumPy": [partial(numpy_network, padded, centres, sharpness, 1 << n) for n in (9, 11, 13)],
        "C": [partial(call_c, library.network, samples, centres, sharpness)],
        "C trellis": [partial(call_c, library.trellis, samples, states.levels.astype(np.float32), sharpness)],
    }
    expected = ours.process(samples).soft[:, 0]
    own = median_ns(partial(ours.process, samples))
    line = f"{ours.sizes.states} states, {len(taps)} taps: {own:.2f}"
    for name, variants in peers.items():
        np.testing.assert_allclose(variants[0]()[1], expected, atol=1e-3)
        theirs = min(map(median_ns, variants))
        line += f"; {name} {theirs:.2f} ({theirs / own:.1f}x)"
    print(line)


if __name__ == "__main__":
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        for case in AGAINST_PEERS:
            against_peers(scratch, *case)
    for title, (link, structure, form) in ALONE.items():
        equalizer = Equalizer(link.states(SNR_DB), structure, format=form)
        stream = link.transmit(COUNT, SNR_DB)[1]
        stream = (
            stream.astype(np.complex64 if link.bits == 2 else np.float32) if form == "float32" else stream
        )
        print(f"{title}: {median_ns(partial(equalizer.process, stream)):.1f}")
