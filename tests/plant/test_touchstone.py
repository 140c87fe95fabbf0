import pickle

import numpy as np
import pytest
import skrf
from plant_cases import SAVED_AS, fuzz, phasors, plant, write_touchstone

from edgebf.base.errors import InputError
from edgebf.plant.touchstone import read_coupling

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
    line = {"layout": "line", "elements": ports}
    built = plant(array=line, amplifier={"model": "linear"}, impairments={"coupling_file": path})
    currents = phasors(ports)
    assert built.radiate(currents) / built.drive == pytest.approx(currents + scattering @ currents)


@pytest.mark.parametrize(
    "save",
    [str, *SAVED_AS.values(), *(lambda text, s=s: text.replace(" ", s) for s in (",", "\t", ";"))],
    ids=["clean", *SAVED_AS, "commas between", "tabs between", "semicolons between"],
)
def test_the_carrier_between_two_frequencies_however_saved(clean, save):
    clean.write_bytes(save(clean.read_text()).encode())
    assert read_coupling(clean, 3, 2.4e9) == pytest.approx(np.eye(3) + S)


@pytest.mark.parametrize(
    ("spoil", "elements", "frequency_hz", "message"),
    [
        (str, 4, 2.4e9, "has 3 ports, but the array has 4"),
        (str, 3, 2.6e9, "does not cover frequency_hz, 2.6 GHz"),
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
        read_coupling(clean, elements, frequency_hz)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("version", [1, 2])
def test_fuzz(clean, version):
    if version == 2:
        keywords = "R 50\n[Number of Ports] 3\n[Reference] 50 50 50\n[Matrix Format] Full\n[Network Data]"
        clean.write_text("[Version] 2.0\n" + clean.read_text().replace("R 50", keywords) + "[End]\n")
    fuzz(clean, lambda path: read_coupling(path, 3, 2.4e9))
