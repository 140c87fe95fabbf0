"""A network flies only for what it was learnt for: from a file, from Python, as bytes and on a board."""

import zlib
from dataclasses import replace

import numpy as np
import pytest
from boards import Board, aligned
from networks import unit_network
from small_pass import small

import edgebf as bf
from edgebf.antenna.build import build_design
from edgebf.base.errors import InputError
from edgebf.exporting import export_library, pack_network, unpack_network
from edgebf.firmware_model.design import Baseline
from edgebf.firmware_model.export.checks import Error
from edgebf.firmware_model.packing.format import Head
from edgebf.firmware_model.purpose import PURPOSE_WORDS
from edgebf.network_file import load_network, purpose_of, save_network

ON_ARRAY = [{"theta_deg": 70, "phi_deg": phi} for phi in (0, 120, 240)]
IN_SKY = {"azimuth_deg": 180, "elevation_deg": 20}
MASK = {"kind": "eirp", "off_axis_deg": [40, 60], "limit_db": [-20, -25], "bandwidth_hz": 4e4}
PROBES = [[2.5, 2.5, 1], [-2.5, 2.5, 1]]
TRAINED = small().replace(
    {
        "array.element": "cosine",
        "carrier": {"modulation": "16apsk", "symbol_rate_hz": 1e6},
        "amplifier.psat_dbm": 24,
        "beam.nulls": [*ON_ARRAY, IN_SKY],
        "beam.geo_keep_out": {"level_db": -40},
        "beam.mask": MASK,
        "beam.optimise": True,
        "feedback": {"kind": "probes", "positions_wavelengths": PROBES},
        "beamformer.neurons": 2,
    }
)
BEAM = TRAINED.resolved()["beam"]
OTHER_PRODUCTS = [
    ({"frequency_hz": 12e9}, r"frequency: 2.4e\+09 Hz, not 1.2e\+10 Hz"),
    ({"frequency_hz": 2.401e9}, "frequency"),
    ({"amplifier.backoff_db": 9}, "back-off: 10 dB, not 9 dB"),
    ({"beam.optimise": False}, "beam.optimise: true, not false"),
    ({"array": {"rows": 4, "columns": 4}}, "element pattern"),
    ({"array": {"rows": 4, "columns": 4, "full_wave": {}}}, "element pattern"),
    ({"array.cosine_exponent": 1.2}, "element pattern"),
    ({"carrier.modulation": "32apsk"}, "carrier"),
    ({"carrier": {}}, "carrier"),
    ({"feedback.positions_wavelengths": PROBES[::-1]}, "set of built-in probes"),
    ({"beam.nulls": [*ON_ARRAY[1:], IN_SKY]}, "set of nulls"),
    ({"beam.nulls": [*({**n, "phi_deg": n["phi_deg"] + 1} for n in ON_ARRAY), IN_SKY]}, "set of nulls"),
    ({"beam.nulls": [*ON_ARRAY, IN_SKY, {"sidelobe": "highest"}]}, "set of nulls"),
    ({"beam.geo_keep_out.half_width_deg": 2}, "keep-out"),
    ({"beam": BEAM | {"geo_keep_out": None}}, "keep-out"),
    ({"beam.mask.limit_db": [-20, -25.3]}, "mask"),
    ({"beam.mask.off_axis_deg": [39.5, 60]}, "mask"),
    ({"beam": BEAM | {"mask": None}}, "mask"),
    ({"amplifier.psat_dbm": 25}, "mask"),
    ({"carrier.symbol_rate_hz": 5e5}, "mask"),
]
OTHER_SITES = [
    ({"station.latitude_deg": 40}, "place of the keep-out"),
    ({"mount.rotation_deg": 5}, "set of nulls in the sky, or mount.*place of the keep-out"),
    ({"beam.nulls": [*ON_ARRAY, IN_SKY | {"azimuth_deg": 181}]}, "set of nulls in the sky"),
]
ALIKE = [
    {"seed": 9, "update_hz": 3, "beamformer.weights": {"kind": "polar"}, "min_elevation_deg": 40},
    {"station.longitude_deg": 10, "mount.rotation_deg": 360, "mount.roll_error_deg": 1},
    {"beam.nulls": [IN_SKY, *ON_ARRAY[::-1], {"orbit": small().resolved()["orbit"]}]},
    {"beam.mask.limit_db": [-17, -22], "amplifier.psat_dbm": 27},
    {"frequency_hz": 2.4e9 * (1 + 1e-12), "array.cosine_exponent": 1 + 1e-9},
]


def trained_for(scenario):
    probes = np.array(scenario.feedback.positions_wavelengths or PROBES)
    baseline = Baseline(probes, np.ones((2, 16), complex))
    return replace(unit_network(16, 2, 1), baseline=baseline, purpose=purpose_of(scenario))


@pytest.fixture(scope="module")
def image(program):
    program("cc")
    return Board(TRAINED, ()).started()


@pytest.mark.parametrize(("changes", "name"), OTHER_PRODUCTS + OTHER_SITES)
def test_the_desk_refuses_another_purpose_by_name(changes, name, tmp_path):
    network, other, file = trained_for(TRAINED), TRAINED.replace(changes), tmp_path / "unit.json"
    save_network(file, network, TRAINED)
    for refused in (
        lambda: load_network(file, other),
        lambda: save_network(tmp_path / "relabelled.json", network, other),
        lambda: bf.Controller(build_design(other, bf.build_array(other)), network=network),
        lambda: pack_network(other, network),
        lambda: unpack_network(other, pack_network(TRAINED, network)),
        lambda: export_library(other, tmp_path / "lib", network=network),
    ):
        with pytest.raises(
            InputError, match=f"learnt for (.* )?another {name}" + "|other probes" * ("probes" in name)
        ):
            refused()
    assert not list(tmp_path.glob("[rl]*"))


def test_an_image_refuses_another_product_and_serves_every_site(image):
    for cases, code in ((OTHER_PRODUCTS, Error.DESIGN), (OTHER_SITES, 0)):
        for changes, _ in cases:
            other = TRAINED.replace(changes)
            assert image.load(aligned(pack_network(other, trained_for(other)))) == code, changes


@pytest.mark.parametrize("changes", ALIKE)
def test_what_training_did_not_depend_on_may_change(image, changes, tmp_path):
    other = TRAINED.replace(changes)
    save_network(tmp_path / "unit.json", trained_for(other), other)
    given = pack_network(other, load_network(tmp_path / "unit.json", TRAINED))
    assert unpack_network(TRAINED, given).network.purpose.conditions.keys() >= {"mask", "arc"}
    assert image.load(aligned(given)) == 0


def test_a_pattern_is_the_same_from_a_file_that_was_moved_and_saved_again(tmp_path):
    def scenario(name, step_deg, digits, level=1.0, phase_deg=0, dip=0.0):
        theta = np.arange(0, 91, step_deg)
        field = level * np.cos(np.radians(theta)) * (1 - dip * np.exp(-(((theta - 55) / 5) ** 2)))
        rows = (f"{t},{f:.{digits}f},{phase_deg}\n" for t, f in zip(theta, field, strict=True))
        (tmp_path / name).write_text("theta (deg),magnitude (linear),phase (deg)\n" + "".join(rows))
        return small(array={"rows": 4, "columns": 4, "element_file": str(tmp_path / name)})

    network = replace(unit_network(16, 2, 1), purpose=purpose_of(scenario("first.csv", 1, 9)))
    assert pack_network(scenario("again.csv", 3, 3, level=7.0, phase_deg=40), network)
    assert pack_network(small(array={"rows": 4, "columns": 4, "element": "cosine"}), network)
    with pytest.raises(InputError, match=r"another element pattern$"):
        pack_network(scenario("first.csv", 1, 9, dip=0.3), network)


def test_a_calibration_for_one_null_is_neither_flown_nor_packed_for_another(edgebf, data, tmp_path):
    trained, moved = (data / "faults" / f"null-{name}.json" for name in ("as-trained", "moved"))
    scenario, file = bf.load_scenario(trained).replace({"beamformer.neurons": 4}), tmp_path / "unit.json"
    network = bf.calibrate(scenario, 1000).network
    message = r"another set of nulls: (theta 66.81, phi 152.83), not (theta 75, phi 0)"
    with pytest.raises(InputError) as refusal:
        bf.track(bf.load_scenario(moved), network=network)
    assert message in str(refusal.value)
    save_network(file, network, scenario)
    shipping = "--simulated", "--out", tmp_path / "out"
    for command in (("track",), ("pack", *shipping), ("export", *shipping)):
        done = edgebf(*command, "--pass", moved, "--network", file)
        assert (done.status, done.err) == (2, f"edgebf: {file}: this network was learnt for {message}\n")


def test_what_feedback_taught_holds_under_any_mask_but_not_on_other_hardware(tmp_path):
    flown, masked = (
        bf.track(small()),
        small().replace({"beam.mask": {"off_axis_deg": [50], "limit_db": [-9]}}),
    )
    flown.save_network(tmp_path / "sky.json")
    for network in (flown.controller.network(), load_network(tmp_path / "sky.json", masked)):
        assert pack_network(masked, network, simulated=True)
        with pytest.raises(InputError, match="another carrier: a tone, not ofdm"):
            bf.track(small(carrier={"modulation": "ofdm"}), network=network)


def test_a_saved_state_keeps_the_purpose_of_the_network_that_it_started_from(program):
    program("cc")
    sky = small().replace({"beamformer.neurons": 2, "beam.geo_keep_out": {}})
    board, higher = (Board(each, ()).started() for each in (sky, sky.replace({"frequency_hz": 12e9})))
    elsewhere = sky.replace({"station.latitude_deg": 10})
    untrained = board.saved()
    assert board.load(pack_network(sky, unit_network(16, 2, 1))) == 0
    calibrated = board.saved()
    assert board.started().call("restore", calibrated, len(calibrated)) == 0
    assert board.saved() == calibrated
    assert unpack_network(elsewhere, untrained).source == "a saved state"
    with pytest.raises(InputError, match="another place of the keep-out"):
        unpack_network(elsewhere, calibrated)
    masked = sky.replace({"beam.mask": {"off_axis_deg": [50], "limit_db": [-9]}})
    assert unpack_network(masked, untrained).source == unpack_network(sky, calibrated).source
    with pytest.raises(InputError, match="another mask"):
        unpack_network(masked, calibrated)
    for saved in (untrained, calibrated):
        assert (higher.load(saved), higher.call("restore", saved, len(saved))) == (Error.DESIGN, Error.BUILD)
        with pytest.raises(InputError, match="another frequency"):
            unpack_network(sky.replace({"frequency_hz": 12e9}), saved)


@pytest.mark.parametrize("count", [3, PURPOSE_WORDS + 5])
def test_bytes_with_fewer_or_more_conditions_are_judged_by_those_that_are_known(image, count):
    for frequency_hz, code in ((2.4e9, 0), (12e9, Error.DESIGN)):
        other = TRAINED.replace({"frequency_hz": frequency_hz})
        words = np.frombuffer(pack_network(other, trained_for(other)), "<u4")[:-1].copy()
        first = len(words) - PURPOSE_WORDS
        words[Head.LENGTH], words[first - 2] = 4 * (first + count), count
        given = np.resize(words, first + count).tobytes()
        given += zlib.crc32(given).to_bytes(4, "little")
        assert image.load(aligned(given)) == code
        assert unpack_network(other, given).network.purpose.frequency_hz == frequency_hz
