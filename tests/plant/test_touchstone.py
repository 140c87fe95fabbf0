import pickle

import numpy as np
import pytest
import skrf
from plant_cases import SAVED_AS, fuzz, phasors, write_touchstone

from edgebf.base.errors import InputError
from edgebf.plant.touchstone import read_scattering

S = 0.2 * phasors(3, 3)  # not reciprocal, so that a transposition shows


@pytest.fixture
def clean(tmp_path):
    return write_touchstone(
        tmp_path / "panel.s3p", {2.3: S * np.exp(0.5j) * 0.9, 2.5: S * np.exp(-0.5j) * 1.1}
    )


@pytest.mark.parametrize("ports", [2, 5])
@pytest.mark.parametrize("options", [{"form": "db"}, {"form": "ma"}, {"version": "2.0"}, {"parameter": "Z"}])
def test_files_that_scikit_rf_writes(tmp_path, ports, options):
    scattering = 0.2 * phasors(ports, ports)
    network = skrf.Network(frequency=skrf.Frequency.from_f([2400], unit="MHz"), s=scattering[None])
    network.write_touchstone(tmp_path / "panel", **options)
    (path,) = tmp_path.iterdir()
    assert read_scattering(path, 2, 2.4e9) == pytest.approx(scattering)


@pytest.mark.parametrize(
    "save",
    [str, *SAVED_AS.values(), *(lambda text, s=s: text.replace(" ", s) for s in (",", "\t", ";"))],
    ids=["clean", *SAVED_AS, "commas between", "tabs between", "semicolons between"],
)
def test_the_carrier_between_two_frequencies_however_saved(clean, save):
    clean.write_bytes(save(clean.read_text()).encode())
    assert read_scattering(clean, 3, 2.4e9) == pytest.approx(S)


@pytest.mark.parametrize(
    ("spoil", "elements", "frequency_hz", "message"),
    [
        (str, 4, 2.4e9, "has 3 ports, but the array has 4"),
        (str, 3, 2.6e9, "does not cover frequency_hz, 2.6 GHz"),
        (
            lambda text: "! Port[1] = P1\n! Port[2] = P3\n! Port[3] = P2\n" + text,
            3,
            2.4e9,
            "port 2 is named 'P3'",
        ),
        (lambda text: text[:-40], 3, 2.4e9, "3 x 3 pairs"),
        (lambda text: "# GHz S RI R 50\n2.4 0.1 0.1\n", 3, 2.4e9, "3 x 3 pairs"),
        (lambda text: text.partition("\n")[2], 3, 2.4e9, "no option line"),
        (lambda text: text.partition("\n")[0], 3, 2.4e9, "no data"),
        (lambda text: text.replace(" S ", " Y "), 3, 2.4e9, "export S or Z"),
        (lambda text: "# GHz S MA R 50\n2.4" + " -20 45" * 9, 3, 2.4e9, "check the format"),
        (lambda text: pickle.dumps(skrf.Network(), 0).decode("latin-1"), 3, 2.4e9, "no option line"),
    ],
)
def test_refusals(clean, spoil, elements, frequency_hz, message):
    clean.write_text(spoil(clean.read_text()))
    with pytest.raises(InputError, match=f"panel.s3p: .*{message}"):
        read_scattering(clean, elements, frequency_hz)


def test_hfss_port_impedances_are_renormalised(tmp_path):
    row = "-0.714636 0 0.024495 0 0.024495 0 -0.714636 0\n! Port Impedance 300 0\n!   300 0\n"
    (path := tmp_path / "pair.s2p").write_text(f"# GHZ S RI\n2.3 {row}2.5 {row}")
    assert 20 * np.log10(abs(read_scattering(path, 2, 2.4e9)[1, 0])) == pytest.approx(-26.00, abs=0.005)


@pytest.mark.parametrize(
    ("options", "ohm"),
    [
        ("# GHz S RI R 75", [75, 75]),
        ("# GHz RI", [50, 50]),
        ("# S GHz RI R 50", [50, 50]),
        ("# RI R 75\n! Port impedance is 75 ohm", [75, 75]),
        ("# R 75 ri", [75, 75]),
        ("# RI R 75 ohm", [75, 75]),
        ("# GHz S RI R 20 300", [20, 300]),
        ("[Version] 2.0\n# RI\n[Number of Ports] 2\n[Reference] 20\n300\n[Network Data]", [20, 300]),
        ("[Version] 2.0\n# RI\n[Begin Information]\n7 # by\n[End Information]\n[Network Data]", [50, 50]),
    ],
)
def test_one_network_in_any_reference_gives_one_matrix(tmp_path, options, ohm):
    def scattering(ohm):
        z = np.array([[73 + 42j, 20 - 9j], [20 - 9j, 60 - 5j]]) / np.sqrt(np.outer(ohm, ohm))
        return (z - np.eye(2)) @ np.linalg.inv(z + np.eye(2))

    path = write_touchstone(tmp_path / "pair.s2p", {2.4: scattering(ohm)})
    path.write_text(path.read_text().replace("# GHz S RI R 50", options))
    assert read_scattering(path, 2, 2.4e9) == pytest.approx(scattering([50, 50]))


def test_a_reference_for_each_port(data):
    folder = data / "readers"
    assert read_scattering(folder / "references.s2p", 2, 11e9)[1, 1] == pytest.approx(0.2)
    with pytest.raises(InputError, match="unclear which impedances"):
        read_scattering(folder / "references-z.s2p", 2, 11e9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "# GHz S RI R 50\n2.4 0.3 -0.2 0.1 0.2 0 0 0 0",
            r"S\(1,2\) is 0 and S\(2,1\) is 0.22, .* one way only",
        ),
        ("# GHz S RI R 75\n2.4 0.3 -0.2 0 0 0.1 0.2 0.3 0", r"S\(2,1\) is 0 .* one way only"),
        ("# GHz S DB\n2.4 -9 0 -15 0 -80 0 -9 0", "one way only"),
        ("# GHz S RI\n2.4 0.3 -0.2 0.1 0.2 0.1 0.2 0 0", r"S\(2,2\) is zero throughout"),
        ("# GHz S DB\n2.4 -200 0 -15 0 -15 0 -9 0", r"S\(1,1\) is zero throughout"),
        ("# GHz S RI R 50 75 60\n2.4 0 0 0.1 0 0.1 0 0 0", "3 impedances do not fit"),
        ("# GHz Z RI\n2.4 1 0 0.1 0 0.1 0 1 0\n! Port Impedance 30 0 70 0", "export S"),
    ],
)
def test_a_pair_that_is_partly_unknown_is_refused(tmp_path, text, message):
    (path := tmp_path / "pair.s2p").write_text(text + "\n")
    with pytest.raises(InputError, match=message):
        read_scattering(path, 2, 2.4e9)


def test_a_probe_needs_only_the_path_to_it(tmp_path):
    scattering = np.array([[0.2, 0.1, 0], [0.1, 0.2, 0], [0.05, 0.04, 0]], complex)
    path = write_touchstone(tmp_path / "panel.s3p", {2.4: scattering})
    assert read_scattering(path, 2, 2.4e9) == pytest.approx(scattering)
    with pytest.raises(InputError, match="one way only"):
        read_scattering(write_touchstone(path, {2.4: scattering.T}), 2, 2.4e9)


def named(folder, names, comment="! Port[{}] = {}\n"):
    path = write_touchstone(folder / f"panel.s{len(names)}p", {2.4: 0.2 * np.eye(len(names)) + 0j})
    path.write_text("".join(comment.format(*port) for port in enumerate(names, 1)) + path.read_text())
    return path


@pytest.mark.parametrize(
    "comment", ["! Port[{}] = {}\n", '! Touchstone port {0} = CST MWS port {1} ("{0}")\r\n']
)
@pytest.mark.parametrize("name", ["A[1,{}]cell_1:1", "{}:1", "Port{}_T1", "A[{},1]patch_3p5GHz1_1:1", "{}"])
def test_ports_whose_names_were_sorted_as_text(tmp_path, name, comment):
    names = [name.format(number) for number in range(1, 13)]
    assert read_scattering(named(tmp_path, names, comment), 12, 2.4e9)[0, 0] == pytest.approx(0.2)
    names = [name.format(number) for number in sorted(map(str, range(1, 13)))]
    with pytest.raises(InputError, match=r"port 2 is named '.*10"):
        read_scattering(named(tmp_path, names, comment), 12, 2.4e9)


@pytest.mark.parametrize(
    "names", ["Cal1 E1 E2 E3 E4", "x1 y1 x2 y2 x3 y3 x4 y4", "A[1,1] A[2,1] A[1,2] A[2,2]"]
)
def test_other_orders_of_ports(tmp_path, names):
    with pytest.raises(InputError, match="must come first and in their order"):
        read_scattering(named(tmp_path, names.split()), 4, 2.4e9)
    assert read_scattering(named(tmp_path, ["E1", "E2", "E3", "E4", "Cal1"]), 4, 2.4e9).shape == (5, 5)


@pytest.mark.parametrize("half", ["Lower", "Upper"])
@pytest.mark.parametrize("order", ["21_12", "12_21"])
def test_half_a_matrix_in_the_default_format(tmp_path, half, order):
    (path := tmp_path / "pair.ts").write_text(
        f"[Version] 2.0\n# GHz S R 50\n[Number of Ports] 2\n[Two-Port Data Order] {order}\n"
        f"[Matrix Format] {half}\n[Network Data]\n2.4 0.1 0 0.2 90 0.3 180\n[End]\n"
    )
    assert read_scattering(path, 2, 2.4e9) == pytest.approx(np.array([[0.1, 0.2j], [0.2j, -0.3]]))


def test_a_real_hfss_export(real_samples):
    path = real_samples / "hfss-port-impedance.s16p"
    network = skrf.Network(str(path))
    network.renormalize(50)
    assert read_scattering(path, 16, network.f[1]) == pytest.approx(network.s[1], rel=1e-6, abs=1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("version", [1, 2])
def test_fuzz(clean, version):
    if version == 2:
        keywords = "R 50\n[Number of Ports] 3\n[Reference] 50 50 50\n[Matrix Format] Full\n[Network Data]"
        clean.write_text("[Version] 2.0\n" + clean.read_text().replace("R 50", keywords) + "[End]\n")
    fuzz(clean, lambda path: read_scattering(path, 3, 2.4e9))
