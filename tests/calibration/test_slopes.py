"""Every analytic slope against finite differences of its own cost."""

from dataclasses import replace

import numpy as np
import pytest

from edgebf.calibration import plan_measurements
from edgebf.calibration.fit import drives
from edgebf.calibration.fit.effects import with_virtual_radiators
from edgebf.calibration.fit.geometry import Range
from edgebf.calibration.fit.model import KNOTS, HardwareModel
from edgebf.calibration.problem import Problem, over_cap
from edgebf.calibration.train.carrier import CleanCarrier, DistortionTerms
from edgebf.calibration.train.limits import Bound, CeilingBuilder
from edgebf.calibration.train.objective import (
    Chain,
    KeptEirp,
    Overdrive,
    PatternError,
    UnderCeiling,
    most_eirp,
)
from edgebf.calibration.train.sky_samples import sample_sky
from edgebf.metrics.sky import Sky

BEAM = {
    "nulls": [{"theta_deg": 60, "phi_deg": 200}],
    "geo_keep_out": {},
    "mask": {"off_axis_deg": [40], "limit_db": [-20]},
}


@pytest.fixture
def problem(chamber):
    carrier = {"modulation": "16apsk", "symbol_rate_hz": 1e6}
    return Problem(chamber.scenario.replace({"beam": BEAM, "carrier": carrier, "array.element": "cosine"}))


def chain_of(chamber, problem):
    radiators = with_virtual_radiators(problem.array)[0]
    coupling = np.vstack([chamber.mixing, 0.01 * chamber.gaussian(radiators.elements - 12, 12)])
    small = [0.1 * chamber.gaussian(size) for size in (2, 12, 12)]
    curve = np.exp((0.3j - 0.2) * np.linspace(0, 1.2, KNOTS) ** 2)
    model = HardwareModel(1.2, np.ones(12), curve, small[0], 1 + small[1], small[2], coupling, radiators)
    return Chain(model, problem.beams(over_cap(5, 50)), 1.2)


def ceilings(chain, problem, metric, level_db, reference_dbw=None):
    absolute = {"beam.mask.kind": "eirp", "amplifier.psat_dbm": 24, "carrier.symbol_rate_hz": 1e6}
    problem = Problem(problem._scenario.replace({} if reference_dbw is None else absolute))
    scorer = problem.scorer(chain.model.radiators)
    limits = CeilingBuilder(chain, scorer, chain.signals(np.zeros(12)), 1e-4, reference_dbw)
    return UnderCeiling(limits.ceilings(problem.beam, [Bound(metric, level_db, 2)])[0], chain.aim, 1, 30)


TERMS = {
    "pattern error": lambda chain, _: PatternError(chain),
    "kept EIRP": lambda *_: KeptEirp(1.2),
    "most EIRP": lambda *_: most_eirp,
    "overdrive": lambda *_: Overdrive(1.0, 3.0),
    "sidelobes": lambda *given: ceilings(*given, "sidelobe_db", -20),
    "nulls": lambda *given: ceilings(*given, "null_depth_db", -50),
    "keep-out": lambda *given: ceilings(*given, "geo_arc_db", -30),
    "mask": lambda *given: ceilings(*given, "mask_margin_db", 0),
    "mask on EIRP": lambda *given: ceilings(*given, "mask_margin_db", 0, np.full(5, 2.0)),
    "flux on the arc": lambda *given: ceilings(*given, "geo_pfd_dbw_m2_40khz", -210, np.full(5, 2.0)),
    "carrier": lambda chain, problem: CleanCarrier(
        chain,
        DistortionTerms(problem.as_designed, 1.2),
        [Bound("evm_db", -45, 0), Bound("aclr_db", 50, 0)],
        1,
    ),
}


@pytest.mark.parametrize("name", TERMS)
def test_a_term_has_the_slope_of_its_cost_through_the_limiter_and_the_hardware(chamber, problem, name):
    chain = chain_of(chamber, problem)
    terms = [TERMS[name](chain, problem)]
    correction, nudge = 0.3 * chamber.gaussian(5, 12), 1e-4 * chamber.gaussian(5, 12)
    slope = chain.cost(correction, terms)[1]
    change = (chain.cost(correction + nudge, terms)[0] - chain.cost(correction - nudge, terms)[0]) / 2
    assert (np.abs(chain.signals(correction).wanted) > 1.2).any()
    assert np.abs(change).max() > 1e-7
    np.testing.assert_allclose(2 * np.vecdot(slope, nudge).real, change, atol=0.01 * np.abs(change).max())


@pytest.mark.parametrize("height", [0.0, 0.2])
def test_the_sampled_sky_is_the_sum_over_radiators_whether_separable_or_not(chamber, problem, height):
    chain = chain_of(chamber, problem)
    chain.model.radiators.positions_wavelengths[::3, 2] = height
    sky, outputs = Sky(chain.model.radiators), chamber.gaussian(12, 5).astype(np.complex64)
    assert sky.separable == (height == 0)
    for samples in sample_sky([sky], chain.model, chain.beams):
        lit = samples.gains > 0
        found = np.abs(samples.sampler.fields(outputs, slice(None))) * samples.gains[:, None]
        expected = np.abs(chain.model.responses(samples.directions[lit]) @ outputs)
        np.testing.assert_allclose(found[lit], expected, atol=1e-3)


def test_the_range_has_the_slopes_of_its_readings(chamber, problem):
    measured = plan_measurements(chamber.scenario, 400).measured(np.ones((20, 20)))
    reader = Range(measured, problem.array, 12.0, np.array([0.1, 0, 0.2, 0.02]), np.ones(4))
    radiated, change = chamber.gaussian(20, 12), np.array([0.01, -0.02, 0.03, 0.004])
    nudges, pull = (1e-3 * chamber.gaussian(20, 12), 1e-3 * chamber.gaussian(4).real), chamber.gaussian(400)
    by_currents, by_change = reader.read(radiated, change)[1](pull)
    ahead, behind = (reader.read(radiated + s * nudges[0], change + s * nudges[1])[0] for s in (1, -1))
    expected = np.vdot(by_currents, nudges[0]).real + by_change @ nudges[1]
    assert np.vdot(pull, ahead - behind).real / 2 == pytest.approx(expected, rel=0.01)


def test_the_fit_amplifies_as_the_model_does_and_has_its_slopes(chamber, problem):
    model, currents = chain_of(chamber, problem).model, 0.3 * chamber.gaussian(20, 12)
    terms = {name: getattr(model, name) for name in drives.TERMS}
    driven, pull = drives.Drives(currents, 1.2, model.nominal_power), chamber.gaussian(20, 12)
    np.testing.assert_allclose(driven.amplified(terms), model.amplify(currents)[0], atol=1e-6)
    for name, slope in driven.slopes(terms, pull.astype(np.complex64)).items():
        nudge = 1e-4 * chamber.gaussian(len(slope))
        ahead, behind = (
            replace(model, **{name: terms[name] + s * nudge}).amplify(currents)[0] for s in (1, -1)
        )
        assert np.vdot(pull, ahead - behind) / 2 == pytest.approx(np.vdot(slope, nudge), rel=1e-4)
