import numpy as np
import pytest
from plant_cases import WAVELENGTH_MM, phasors, plant, sky

from edgebf.base.errors import InputError
from edgebf.fullwave.solver import solve_array
from edgebf.surrogate.geometry import DipoleArray

LINE = {"layout": "line", "elements": 6}


@pytest.mark.parametrize(("given", "reflector_mm"), [("infinite", None), (120, 120)])
def test_the_plant_radiates_the_solvers_field_with_coupling_counted_once(given, reflector_mm):
    built = plant(
        array=LINE | {"full_wave": {"reflector_mm": given}}, amplifier={"model": "linear"}, impairments={}
    )
    sizes = {"elements": 6, "spacing_mm": WAVELENGTH_MM / 2, "reflector_mm": reflector_mm, "source_ohm": 50}
    volts, directions = phasors(6), sky(200)
    expected = solve_array(DipoleArray.scaled(2.4, **sizes)).embedded_patterns(directions)[:, 0] @ volts

    def mismatch_db(radiated):
        found = built.array.pattern(radiated, directions)
        return 10 * np.log10(
            1 - abs(np.vdot(found, expected) / np.linalg.norm(found) / np.linalg.norm(expected)) ** 2
        )

    assert mismatch_db(built.radiate(volts)) < -60
    assert mismatch_db(volts) > -30


def test_a_second_coupling_and_a_bad_size_are_refused():
    with pytest.raises(InputError, match=r"impairments\.coupling_db: array\.full_wave already gives"):
        plant(array=LINE | {"full_wave": {"reflector_mm": "infinite"}})
    with pytest.raises(InputError, match=r"array\.full_wave: length_mm"):
        plant(array=LINE | {"full_wave": {"length_mm": 1}}, impairments={})
