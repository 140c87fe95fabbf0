"""`edgebf equalizer run`, and the files that it reads."""

import json
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
import sigmf
from damage import damaged

from edgebf.base.errors import InputError
from edgebf.equalizer import (
    Channel,
    Equalizer,
    Structure,
    equalize_recording,
    load_equalizer,
    open_recording,
    read_training,
    save_equalizer,
)

CHANNEL = Channel([0.4j, 1, -0.3], modulation="qpsk")
SYMBOLS, SAMPLES = CHANNEL.transmit(3000, 20)
BITS = np.stack([SYMBOLS.real, SYMBOLS.imag], axis=1) < 0


def write(path, samples=SAMPLES):
    samples = samples.astype(np.complex64)
    if path.suffix == ".npy":
        np.save(path, samples)
    elif "sigmf" in path.name:
        sigmf.fromarray(samples).tofile(path if path.suffix == ".sigmf" else path.with_suffix(""))
    else:
        samples.tofile(path)
    return path


@pytest.fixture
def run(edgebf, tmp_path):
    def command(recording, *options, training=SYMBOLS[:100]):
        np.save(tmp_path / "training.npy", training)
        known = () if "--equalizer" in options else ("--training", tmp_path / "training.npy")
        result = edgebf("equalizer", "run", recording, *known, "--out", tmp_path / "out", "--json", *options)
        assert (tmp_path / "out").exists() == (result.status == 0)
        result.bits = np.load(tmp_path / "out/bits.npy") if result.status == 0 else None
        return result

    return command


@pytest.mark.parametrize("name", ["r.cf32", "r.npy", "r.sigmf", "r.sigmf-meta", "r.sigmf-data"])
def test_every_symbol_of_each_kind_of_recording_is_recovered(run, tmp_path, name):
    result = run(write(tmp_path / name))
    assert np.array_equal(result.bits, BITS)
    assert np.array_equal(np.load(tmp_path / "out/llr.npy") < 0, BITS)
    assert (result.json()["start"], result.json()["taps"]) == (0, 3)
    assert result.json()["snr_db"] == pytest.approx(20, abs=1.5)
    assert np.array_equal(run(tmp_path / name, "--equalizer", tmp_path / "out/equalizer.json").bits, BITS)


def test_integer_samples_behind_a_header_are_read(run, tmp_path):
    (tmp_path / "r.bin").write_bytes(
        b"header" + (SAMPLES.view(float) * 5000).astype(">i2").tobytes() + b"end"
    )
    fields = {"core:datatype": "ci16_be", "core:dataset": "r.bin", "core:trailing_bytes": 3}
    metadata = {"global": fields, "captures": [{"core:sample_start": 0, "core:header_bytes": 6}]}
    (tmp_path / "r.sigmf-meta").write_text(json.dumps(metadata), encoding="utf-8-sig")
    assert np.array_equal(run(tmp_path / "r.sigmf-meta").bits, BITS)


def test_the_first_of_repeated_bursts_is_found_and_its_drift_followed(run, tmp_path):
    noise = 0.1 * np.random.default_rng(0).standard_normal(2 * 7777).view(complex)
    stream = np.r_[noise, SAMPLES, SAMPLES]
    recording = write(tmp_path / "r.cf32", 1e-4 * stream * np.exp(4e-4j * np.arange(len(stream))))
    result = run(recording)
    assert result.json()["start"] == 7777 and "decisions fit" not in result.err
    assert (result.bits != np.r_[BITS, BITS]).sum() <= 2  # where the bursts meet
    assert "decisions fit at only" in run(recording, "--tracking", 0).err


def test_a_fade_in_the_middle_of_a_recording_is_reported(run, tmp_path):
    faded = SAMPLES.copy()
    faded[1100:1500] *= 0.05
    for tracking in (0, 0.005):
        assert run(write(tmp_path / "r.npy"), "--tracking", tracking).json()["worst_snr_db"] > 17
        result = run(write(tmp_path / "r.npy", faded), "--tracking", tracking)
        assert result.json()["worst_snr_db"] < 9 and "decisions fit at only" in result.err


def test_blind_clustering_needs_only_a_few_symbols(run, tmp_path):
    result = run(write(tmp_path / "r.npy"), "--method", "blind", "--taps", 3, training=SYMBOLS[:8])
    assert np.array_equal(result.bits, BITS)


def test_a_real_signal_stored_as_complex_keeps_its_noise_variance(run, tmp_path):
    channel = Channel([0.3482, 0.8704, 0.3482])
    symbols, samples = channel.transmit(2000, 20)
    assert np.array_equal(
        run(write(tmp_path / "r.cf32", samples), training=symbols[:500]).bits[:, 0], symbols < 0
    )
    states, _ = load_equalizer(tmp_path / "out/equalizer.json")
    assert states.width == pytest.approx(channel.states(20).width, rel=0.15)


def test_memory_does_not_grow_and_blocks_leave_no_seams(tmp_path):
    channel, peaks = Channel([0.3482, 0.8704, 0.3482]), []
    equalizer = Equalizer(channel.states(10), Structure(4, 2))
    for count in (10, 150_000, 1_500_000):
        samples = channel.transmit(count, 10)[1].astype(np.float32)
        np.save(tmp_path / "r.npy", samples)
        equalizer.reset()
        tracemalloc.start()
        equalize_recording(open_recording(tmp_path / "r.npy"), equalizer, tmp_path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
    equalizer.reset()
    assert np.array_equal(np.load(tmp_path / "llr.npy")[:-2], equalizer.process(samples).soft[2:])


@pytest.mark.parametrize(
    ("name", "cut"),
    [
        ("r.cf32", 3),
        ("r.npy", 8),
        ("r.npy", 24_100),
        ("r.sigmf-data", 3),
        ("r.sigmf-data", 800),
        ("r.sigmf", 20_000),
    ],
)
def test_a_truncated_recording_is_refused(run, tmp_path, name, cut):
    path = write(tmp_path / name)
    path.write_bytes(path.read_bytes()[:-cut])
    result = run(path)
    assert result.status == 2 and f"{name}: " in result.err and "truncated" in result.err


@pytest.mark.parametrize(
    ("samples", "training", "options", "message"),
    [
        (
            np.r_[SAMPLES, np.inf],
            SYMBOLS[:100],
            (),
            "r.cf32: value 3000 (counting from 0) is (inf+0j), not finite",
        ),
        (np.r_[np.tile(SAMPLES, 30), np.nan], SYMBOLS[:100], ("--start", 0), "value 90000"),
        (SAMPLES, SYMBOLS[:6], (), "6 symbols are too few"),
        (SAMPLES[:50], SYMBOLS[:100], (), "shorter than the training sequence"),
        (SAMPLES[200:], SYMBOLS[:100], (), "not found in the first 2,800 samples"),
        (SAMPLES.repeat(4), SYMBOLS[:100], (), "one sample a symbol"),
        (SAMPLES, SYMBOLS[:100], ("--start", 50), "not found"),
        (SAMPLES, SYMBOLS[:100], ("--start", 3000), "start: 3,000 is not among"),
        (SAMPLES, SYMBOLS[:100], ("--order", 2, "--delay", 9), "delay: 9 is out of range"),
        (SAMPLES, SYMBOLS[:100], ("--taps", 9), "262,144 states"),
        (SAMPLES, SYMBOLS[:100], ("--method", "blind"), "must be told"),
        (SAMPLES, SYMBOLS[:100], ("--equalizer", "x", "--order", 3), "--equalizer fixes"),
        (SAMPLES[:0], SYMBOLS[:100], (), "holds no samples"),
        (SAMPLES * 0 + 1j, SYMBOLS[:100], (), "not found"),
    ],
)
def test_bad_input_gets_one_message(run, tmp_path, samples, training, options, message):
    result = run(write(tmp_path / "r.cf32", samples), *options, training=training)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_pickled_arrays_and_unknown_kinds_are_refused(tmp_path):
    np.save(tmp_path / "r.npy", np.array([{}], object))
    for name, message in (
        ("r.npy", "one row of real or complex"),
        ("r.wav", "no known kind"),
        ("r.sigmf.gz", "unpack"),
    ):
        (tmp_path / name).touch()
        with pytest.raises(InputError, match=message):
            open_recording(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        "0110",
        "0 1 1 0",
        "\ufeffPreamble 1\r\n\r\nsymbol\r\n1\r\n-1\r\n-1\r\n+1\r\n\r\n",
        "1\n\n-1\n\n-1\n\n1\n",
        "1, -1,\n\n# half\n-1, 1\n",
        "01\n\n10\n",
        "n,Symbol,remark\n0,1,a\n1,-1,\n2,-1,\n3,1,b\n",
        "0.7;-0.7;\N{MINUS SIGN}0.7;0.7 # scaled",
        '"1.0","-1.0"\n"-1.0","1.0"',
    ],
)
def test_training_text_as_people_save_it(tmp_path, text):
    (tmp_path / "t.txt").write_text(text, encoding="utf-8")
    assert read_training(tmp_path / "t.txt")[0].tolist() == [1, -1, -1, 1]
    np.testing.assert_allclose(read_training(tmp_path / "t.txt", "QPSK")[0] * 2**0.5, [1 - 1j, -1 + 1j])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n-1\nx\n", "line 3: 'x'"),
        ("1,0\n0,0\n1,0\n", "decimal commas"),
        ("1 -1 0", "symbol 2"),
        ("", "no bits or symbols"),
        ("symbol\nn/a\n1\n", "line 2: 'n/a'"),
        ("1\n#N/A\n-1\n", "line 2: '#N/A'"),
        ("symbol\nabout 1\n-1\n", "line 2: 'about'"),
        ("1.0\n(1.0)\n", "line 2"),
        ("1,-1\n-1,-1\n1,1\n", "may be I and Q"),
        ("1\n-1\n\n1\n1\n", "line 3: a cell is empty"),
        ('1\n-1\n""\n1\n1\n', "line 3: a cell is empty"),
        ("symbol\n\n1\n-1\n1\n", "line 2: a cell is empty"),
        ("1,-1,,1,1\n", "line 1: a cell is empty"),
        ("1\t\t-1\t1\n", "line 1: a cell is empty"),
        ("1;1;1\n1;-1;\n1;1;-1\n", "line 2: a cell is empty"),
        ("1,1,1\n,-1,1\n", "line 2: a cell is empty"),
        ("1 1 1\n1 -1\n1 1 -1\n1 1 1\n", "line 2: a cell is empty"),
        ("I,Q\n1,1\n1,\n-1,1\n", "line 3: Q: the cell is empty"),
        ("I,Q\n1,1\n,\n-1,1\n", "line 3: a cell is empty"),
    ],
)
def test_unclear_training_text_is_refused(tmp_path, text, message):
    (tmp_path / "t.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_training(tmp_path / "t.txt")


@pytest.mark.parametrize(
    "text",
    ["I,Q\n1,-1\n-1,1\n-1,-1\n", "n;Imag;Real\n0;-0,7;0,7\n1;0,7;-0,7\n2;-0,7;-0,7", "i q\n0 1\n1 0\n1 1"],
)
def test_training_in_columns_of_i_and_q_is_qpsk(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    symbols, modulation = read_training(tmp_path / "t.csv")
    assert modulation == "qpsk" and symbols * 2**0.5 == pytest.approx([1 - 1j, -1 + 1j, -1 - 1j])


def test_a_saved_equalizer_comes_back_the_same(tmp_path, data):
    states = Channel([0.5, 1], cochannel=[0.2j]).states(10)
    save_equalizer(tmp_path / "e.json", states, Structure(2, 1, True, 0.01))
    for path in (tmp_path / "e.json", data / "equalizer_v1.json"):
        loaded, structure = load_equalizer(path)
        assert structure == Structure(2, 1, True, 0.01) and loaded.noise_variance == 0.125
        assert loaded.levels.tolist() == [1.5, 0.5, -0.5, -1.5] and loaded.interference.tolist() == [
            0.2j,
            -0.2j,
        ]
    (tmp_path / "e.json").write_text((tmp_path / "e.json").read_text().replace('"version":1', '"version":2'))
    with pytest.raises(InputError, match="version 2 is not known"):
        load_equalizer(tmp_path / "e.json")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["e.json", "t.txt", "r.sigmf-meta", "r.npy", "r.sigmf"])
def test_damaged_files_give_a_result_or_one_input_error(tmp_path, data, name):
    path, results = tmp_path / name, 0
    if name.startswith("r."):
        write(path, SAMPLES[:20])
        read = lambda: open_recording(path).read(0, 100)  # noqa: E731
    elif name == "t.txt":
        path.write_text("title\n1+1j, -1+1j\n(1-1j) 1+1i # two\n")
        read = lambda: read_training(path)[0]  # noqa: E731
    else:
        path.write_text((data / "equalizer_v1.json").read_text())
        read = lambda: Equalizer(*load_equalizer(path)).states.levels  # noqa: E731
    for text in damaged(path.read_bytes().decode("latin-1"), 60 if name == "r.sigmf" else 400):
        path.write_bytes(text.encode("utf-8" if name[0] != "r" else "latin-1", "replace"))
        with suppress(InputError):
            assert np.isfinite(read()).all()
            results += 1
    assert results


def test_a_recordings_interferer_is_learnt_when_asked_for(run, tmp_path):
    symbols, samples = Channel([0.5, 1], cochannel=[0.346, 0.0692]).transmit(3000, 25)
    result = run(write(tmp_path / "r.npy", samples), "--cochannel-taps", 2, training=symbols[:1000])
    assert (result.bits[:-1, 0] != (symbols[:-1] < 0)).sum() <= 2 and "decisions fit" not in result.err
    interference = load_equalizer(tmp_path / "out/equalizer.json")[0].interference
    np.testing.assert_allclose(np.sort(interference), [-0.4152, -0.2768, 0.2768, 0.4152], atol=0.02)
