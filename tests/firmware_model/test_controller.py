"""The controller alone, against NumPy, on hardware that the tests make up."""

from dataclasses import replace

import numpy as np
import pytest

from edgebf.base.errors import InputError
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Design, Network, Settings, drive_limit
from edgebf.firmware_model.paper_rule import paired, unpaired
from edgebf.firmware_model.state import Status
from edgebf.kernels.compiler.layout import allocate
from edgebf.kernels.tracking.chip import WeightHardware

ELEMENTS, SENSORS = 19, 10  # no multiple of any lane count
RANDOM = np.random.default_rng(5)
POSITIONS = np.column_stack([*np.divmod(np.arange(ELEMENTS), 5), np.zeros(ELEMENTS)]) / 2
DESIGN = Design(POSITIONS, np.linspace(0.5, 1, ELEMENTS) + 0j)
ERRORS = np.exp(0.05 * RANDOM.normal(size=ELEMENTS) + 0.15j * RANDOM.normal(size=ELEMENTS))
BORESIGHT = np.array([0.48, -0.36, 0.8])


def steering(directions):
    return np.exp(2j * np.pi * directions @ POSITIONS.T)


def measure(currents, probes, gain=1.0):
    return gain * steering(probes) @ (ERRORS * currents) / np.abs(DESIGN.nominal).sum()


def pointed(network=None, design=DESIGN, **settings):
    controller = Controller(design, Settings(**settings), network)
    controller.point(BORESIGHT)
    return controller


def run(controller, updates, feedback=measure):
    return [controller.update(feedback(*controller.currents())) for _ in range(updates)]


def pattern_error(controller):
    u, v = np.random.default_rng(0).uniform(-0.7, 0.7, (2, 500))
    sky = steering(np.column_stack([u, v, 0 * u]))
    field, ideal = sky @ (ERRORS * controller.currents()[0]), sky @ (DESIGN.nominal / steering(BORESIGHT))
    return 1 - abs(np.vdot(ideal, field)) ** 2 / (np.vdot(ideal, ideal) * np.vdot(field, field)).real


def some_network(scale=0.03):
    return unpaired(papers_network(scale))


def papers_network(scale=0.03):
    random = np.random.default_rng(1)

    def draw(*shape):
        return random.normal(size=shape) + 1j * random.normal(size=shape)

    return Network(
        scale * draw(ELEMENTS, 4), scale * draw(ELEMENTS), 0.4 * draw(4, 2), 1 + 1j + 0.1 * draw(4)
    )


def activation(centres, variances):
    re = np.exp(-np.sum((BORESIGHT[:2] - centres.real) ** 2, axis=1) / variances.real)
    return re + 1j * np.exp(-np.sum((BORESIGHT[:2] - centres.imag) ** 2, axis=1) / variances.imag)


@pytest.mark.parametrize(("name", "error"), [("float64", 1e-12), ("float32", 1e-5), ("q15", 2e-3)])
@pytest.mark.parametrize("rule", ["adaptive", "paper"])
def test_currents_are_the_steered_and_limited_output_of_the_network(name, error, rule):
    network = papers_network(scale=0.3)
    wanted = DESIGN.nominal + network.bias + network.weights @ activation(network.centres, network.variances)
    limit = drive_limit(DESIGN, Settings())
    assert abs(wanted).max() > limit
    currents, probes = pointed(unpaired(network), format=name, rule=rule).currents()
    expected = wanted * np.minimum(1, limit / abs(wanted)) / steering(BORESIGHT)
    np.testing.assert_allclose(currents, expected, atol=error)
    np.testing.assert_allclose(probes[0], BORESIGHT, atol=error)
    np.testing.assert_allclose(np.linalg.norm(probes, axis=1), 1, atol=error)


def test_the_paper_rule_moves_centres_and_variances_down_the_gradient():
    before, eta_w, eta = papers_network(), 0.5, 0.05
    controller = pointed(unpaired(before), format="float64", rule="paper", eta_w=eta_w)
    while not controller.status()["updates"]:  # the feedback must first prove itself
        run(controller, 1)
    after, gradient = paired(controller.network()), controller.layout["gradient"].read(controller.state)
    output = before.weights @ activation(before.centres, before.variances)

    def cost(centres, variances):
        moved = before.weights @ activation(centres, variances)
        return np.sum(abs(output + gradient / eta_w - moved) ** 2) / 2

    for which, name in enumerate(("centres", "variances")):
        step = getattr(after, name) - getattr(before, name)
        for index in np.ndindex(step.shape):
            for unit in (1, 1j):
                up, down = ([before.centres.copy(), before.variances.copy()] for _ in range(2))
                up[which][index] += 1e-6 * unit
                down[which][index] -= 1e-6 * unit
                slope = (cost(*up) - cost(*down)) / 2e-6
                assert (step[index] / unit).real == pytest.approx(-eta * slope, rel=1e-4, abs=1e-12)


@pytest.mark.parametrize("name", ["float32", "q15"])
@pytest.mark.parametrize("algorithm", ["cmm-rbf", "cmm-rbf-direct", "lms"])
def test_it_learns_through_an_unknown_receiver_gain(algorithm, name):
    controller = pointed(algorithm=algorithm, format=name)
    run(controller, 400, lambda currents, probes: measure(currents, probes, 0.5 * np.exp(0.9j)))
    assert pattern_error(controller) < 1e-4
    assert controller.status()["mode"] == "track"


def test_it_holds_without_feedback_faults_on_nonsense_and_resumes():
    controller = pointed()
    assert controller.status()["mode"] == "acquire"
    run(controller, 100)
    learnt = controller.currents()[0]
    for nonsense, mode in ((np.nan, "hold"), (0.0, "fault"), (1.0, "fault")):
        statuses = run(controller, 200, lambda *_, value=nonsense: np.full(SENSORS, value))
        assert set(statuses) == {Status.REJECTED}
        assert controller.status()["mode"] == mode
        np.testing.assert_array_equal(controller.currents()[0], learnt)
    assert controller.status()["missing"] == 200 * SENSORS
    run(controller, 200)
    assert controller.status()["mode"] == "track"
    assert pattern_error(controller) < 1e-4


@pytest.mark.parametrize("name", ["float32", "q15"])
def test_no_feedback_however_bad_breaks_the_drive_limit(name):
    controller, random = pointed(format=name), np.random.default_rng(2)
    for _ in range(2000):
        currents, probes = controller.currents()
        assert abs(currents).max() < 1.001 * drive_limit(DESIGN, Settings())
        noise = random.normal(size=2 * SENSORS).view(complex) * 10 ** random.uniform(-3, 1, SENSORS)
        noise[random.integers(SENSORS)] = random.choice([np.nan, np.inf, 1e38, 1e-40])
        controller.update(measure(currents, probes) + noise)
    run(controller, 1000)
    assert pattern_error(controller) < 1e-3


def test_calls_out_of_order_or_range_change_nothing():
    controller = pointed()
    before = controller.state.copy()
    assert controller.update(np.ones(SENSORS)) == Status.OUT_OF_ORDER
    for call, argument in (
        (controller.point, [0, 0, -1]),
        (controller.point, [0, 0.5, 0.5]),
        (controller.point, [np.nan, 0, 1]),
        (controller.shape, np.full(ELEMENTS, np.nan)),
        (controller.shape, np.ones(ELEMENTS + 1)),
        (controller.update, np.ones(SENSORS - 1)),
    ):
        with pytest.raises(InputError):
            call(argument)
    np.testing.assert_array_equal(controller.state, before)


def test_fixed_point_does_not_depend_on_the_lane_count_and_stays_in_its_buffer():
    design = replace(DESIGN, element_field=lambda k: k[:, 2:] * ERRORS, delay_updates=1)
    results = []
    for vector_bytes in (0, 64):
        controller = Controller(design, Settings(format="q15", rule="paper", weights=WeightHardware("polar")))
        controller.kernels = {k: replace(v, vector_bytes=vector_bytes) for k, v in controller.kernels.items()}
        guarded = allocate(controller.state.size + 64)
        guarded[:-64], guarded[-64:] = controller.state, 0xA5
        controller.state = guarded[:-64]
        for _ in range(50):
            controller.epoch()
        assert (guarded[-64:] == 0xA5).all()
        results.append([controller.layout[k].read(controller.state) for k in ("weights", "centres", "codes")])
    assert results[0][0].any()
    np.testing.assert_equal(*results)


def test_the_fused_epoch_is_currents_and_update_on_the_papers_amplifier():
    fused, split, drive = pointed(format="float64"), pointed(format="float64"), 10**-0.5

    def amplified(currents, probes):
        return measure(np.polyval([0.2, 0.3, 0.8, 0], drive * currents) / drive / ERRORS, probes)

    run(split, 20, amplified)
    for _ in range(20):
        fused.epoch()
    np.testing.assert_allclose(fused.network().bias, split.network().bias, atol=1e-10)
    assert abs(split.network().bias).max() > 0.01


@pytest.mark.parametrize("name", ["float32", "q31"])
@pytest.mark.parametrize("kind", ["adar1000", "iq"])
def test_chips_take_the_nearest_codes(kind, name):
    chip = WeightHardware(kind, rounding="nearest")
    controller = pointed(design=replace(DESIGN, sensors=0), format=name, weights=chip)
    wanted, limit = DESIGN.nominal / steering(BORESIGHT), drive_limit(DESIGN, Settings())
    if kind == "iq":
        nearest = np.round(np.array([wanted.real, wanted.imag]) / limit * 127)
        codes, given = nearest + 128, (nearest[0] + 1j * nearest[1]) * limit / 127
    else:
        codes = (
            np.round([np.angle(wanted, deg=True) / 2.8125, 20 * np.log10(limit / abs(wanted)) / 0.5]) % 128
        )
        given = limit * 10 ** (-codes[1] * 0.5 / 20) * np.exp(1j * np.radians(codes[0] * 2.8125))
    np.testing.assert_allclose(controller.currents()[0], given, atol=1e-5)
    np.testing.assert_array_equal(controller.codes(), codes)


def test_a_watching_controller_reports_peaks_and_saturations():
    network = replace(some_network(), weights=np.full((ELEMENTS, 8), 3.5 + 0j))
    calm, pushed = (Controller(DESIGN, Settings(format="int12"), n, watch=True) for n in (None, network))
    calm.currents(), pushed.currents()
    assert calm.signals()["current"] == pytest.approx(
        {"bits": 12, "range": 4, "peak": 1, "headroom_db": 12.04, "saturations": 0}, abs=0.02
    )
    assert pushed.signals()["current"]["saturations"] > 0


@pytest.mark.parametrize("learnt_by", ["adaptive", "paper"])
def test_either_rule_goes_on_from_a_network_that_the_other_learnt(learnt_by):
    first = pointed(rule=learnt_by, neurons=4, format="float64")
    run(first, 300)
    network = first.network()
    assert np.isrealobj(network.centres) and np.isrealobj(network.variances)
    for rule in ("adaptive", "paper"):
        second = pointed(network, rule=rule, format="float64")
        np.testing.assert_allclose(second.currents()[0], first.currents()[0], atol=1e-9)
    assert second.sizes.neurons == 4


def test_complex_neurons_are_refused_in_the_correction_form():
    with pytest.raises(InputError, match="not made for cmm-rbf"):
        Controller(DESIGN, network=papers_network())


def test_a_network_that_the_format_cannot_hold_is_refused():
    with pytest.raises(InputError, match=r"weight of .* q15 holds only"):
        Controller(DESIGN, Settings(format="q15"), some_network(scale=5))
