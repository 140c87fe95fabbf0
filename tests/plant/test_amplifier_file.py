import numpy as np
import pytest
from plant_cases import SAVED_AS, fuzz, phasors, plant, rapp, saleh, write_csv

from edgebf.base.errors import InputError

HEADER = "Pin (dBm),Pout (dBm),Phase (deg)"
CURRENTS = phasors(64)


def measured(path, curve, first_db=-40, last_db=6, step_db=1.0):
    """A sweep of an amplifier with 25 dB of gain and 170 deg of delay, whose input of 1 is 5 dBm."""
    input_db = np.arange(first_db, last_db + 0.01, step_db)
    output = curve(10 ** (input_db / 20) + 0j) * np.exp(1j * np.radians(170))
    return write_csv(path, HEADER, input_db + 5, 20 * np.log10(abs(output)) + 30, np.angle(output, deg=True))


def response(**amplifier):
    built = plant(amplifier=amplifier, impairments={})
    return built.radiate(CURRENTS) / built.drive


@pytest.mark.parametrize(("model", "curve", "last_db"), [("saleh", saleh, 6), ("rapp", rapp, 20)])
def test_a_table_equals_its_model(tmp_path, model, curve, last_db):
    path = measured(tmp_path / "pa.csv", curve, last_db=last_db)
    assert response(file=path) == pytest.approx(response(model=model), rel=1e-3)
    from_file, by_model = plant(amplifier={"file": path}), plant(amplifier={"model": model})
    assert from_file.saturation / from_file.drive == pytest.approx(
        by_model.saturation / by_model.drive, rel=2e-3
    )
    assert from_file.amplifier.saturation_dbm == pytest.approx(
        30 + 20 * np.log10(by_model.saturation), abs=0.01
    )


def test_a_short_table_with_its_saturation_stated(tmp_path):
    path = measured(tmp_path / "pa.csv", saleh, last_db=-5)
    found = response(file=path, saturation_input_dbm=5 - 10 * np.log10(1.1517))
    assert found == pytest.approx(response(model="saleh"), rel=1e-3)


def test_units_and_order_do_not_matter(tmp_path):
    path = measured(tmp_path / "pa.csv", saleh)
    expected = response(file=path)
    into, out, phase = np.loadtxt(path, delimiter=",", skiprows=1)[::-1].T
    for header, *columns in [
        ("input_dbm,gain_db,phase_rad", into, out - into, np.radians(phase)),
        ("input (mW),output (W),AM/PM (deg)", 10 ** (into / 10), 10 ** (out / 10 - 3), phase),
        (
            "in (V),out (V),phase",
            *(np.append(part, 0) for part in (10 ** (into / 20), 10 ** (out / 20), phase)),
        ),
    ]:
        assert response(file=write_csv(path, header, *columns)) == pytest.approx(expected)


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_users_save_it(tmp_path, way):
    expected = response(file=(path := measured(tmp_path / "pa.csv", saleh)))
    path.write_bytes(SAVED_AS[way](path.read_text()).encode())
    assert (response(file=path) == expected).all()


@pytest.mark.parametrize(
    ("sweep", "keys"),
    [
        ({"first_db": -8}, {}),
        ({"last_db": -20}, {}),
        ({"last_db": -9}, {"saturation_input_dbm": 5}),  # the nominal drive fits, but not its corrections
    ],
)
def test_a_table_that_does_not_cover_the_drive(tmp_path, sweep, keys):
    with pytest.raises(InputError, match=r"pa\.csv: does not cover the drive"):
        response(file=measured(tmp_path / "pa.csv", saleh, **sweep), **keys)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Pin (dBm)", "Pin", "the unit of 'Pin' is ambiguous"),
        ("Pout (dBm)", "level", "no column for output or gain"),
        ("\n-34,", "\n-35,", "line 3: repeats the input of line 2"),
    ],
)
def test_refusals(tmp_path, old, new, message):
    path = measured(tmp_path / "pa.csv", saleh)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        response(file=path)


@pytest.mark.filterwarnings("error")
def test_fuzz(tmp_path):
    fuzz(measured(tmp_path / "pa.csv", saleh, step_db=5), lambda path: response(file=path))
