"""The paper's form against reference vectors, finite differences and plain NumPy."""

import json
import re

import numpy as np
import pytest
from llvmlite import ir

from edgebf.beamformer import Batch, Learning
from edgebf.benchmark.peers import array_step
from edgebf.benchmark.problem import yardstick_batch
from edgebf.firmware_model.design import Network
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.layout import allocate
from edgebf.kernels.paper import batch, epoch
from edgebf.kernels.paper.layout import MSE


def phasors(pairs):
    return np.array(pairs) @ [1, 1j]


def amplified(currents):
    return 0.8 * currents + 0.3 * currents**2 + 0.2 * currents**3


def random_problem(elements, sensors, seed=0):
    random = np.random.default_rng(seed)
    steering = random.uniform(0.7, 1, (sensors, 1)) * np.exp(2j * np.pi * random.random((sensors, elements)))
    return steering, random.uniform(0, 0.5, sensors) * np.exp(2j * np.pi * random.random(sensors))


def run(beams, body, epochs, vector_bytes=None):
    """One kernel, whatever `train` would choose, between guard bytes. Returns the last beam's errors."""
    form, states = beams.learning.number_format, beams.state.buffer
    guarded = allocate(states.size + 128)
    guarded[:] = 77
    guarded[64:-64] = states.ravel()
    mse = np.full(len(states) * epochs * beams.plan.width + 1, 77, form.dtype(MSE))
    Kernel(body, beams.plan, form, vector_bytes).function()(
        guarded[64:], beams.constraints.buffer, mse, epochs, len(states)
    )
    assert {*guarded[:64], *guarded[-64:], mse[-1]} == {77}
    states.ravel()[:] = guarded[64:-64]
    return form.decode(MSE, mse[:-1].reshape(len(states), epochs, -1)[-1, :, -1])


@pytest.fixture(scope="module")
def cases(data):
    return json.loads((data / "epoch_vectors.json").read_text())["cases"]


@pytest.mark.parametrize("name", ["uca", "grid"])
@pytest.mark.parametrize(
    ("number_format", "body", "beams", "error"),
    [
        ("float64", batch.train, 1, 1e-9),
        ("float64", batch.train_by_tables, 1, 1e-9),
        ("float32", batch.train, 1, 1e-5),
        ("float32", batch.train_by_tables, 1, 1e-5),
        ("float32", batch.train, 19, 1e-5),
        ("q31", batch.train, 1, 1e-6),
        ("q15", batch.train, 1, 2e-3),
    ],
)
def test_reference_vectors(cases, name, number_format, body, beams, error):
    case = cases[name]
    trained = Batch(phasors(case["steering"]), case["desired"], Learning(format=number_format), beams=beams)
    np.testing.assert_allclose(run(trained, body, 3), case["mse_by_epoch"], atol=error, rtol=0)
    for field, expected in case["after_3_epochs"].items():
        np.testing.assert_allclose(
            getattr(trained.network(beams - 1), field), phasors(expected), atol=error, rtol=0
        )


@pytest.mark.parametrize(
    ("size", "body", "vector_bytes", "epochs"),
    [
        ((1, 1, 1), batch.train, None, 2),
        ((1, 1, 1), batch.train_by_tables, None, 2),
        ((19, 9, 5), batch.train, 0, 3),
        ((37, 18, 3), batch.train, 64, 3),
        ((7, 3, 11), batch.train_by_tables, 16, 300),  # more than one filling of the tables
        ((37, 18, 3), batch.train_by_tables, 64, 3),
        ((19, 9, 5), batch.train_by_tables, 0, 3),
        ((100, 2, 19), batch.train_by_tables, 64, 3),
        ((256, 5, 3), batch.train, 32, 2),  # rows with a gap between them, in halved tiles
        ((250, 5, 3), batch.train_by_tables, 32, 2),
    ],
)
def test_any_size_matches_numpy(size, body, vector_bytes, epochs):
    elements, neurons, sensors = size
    steering, desired = random_problem(elements, sensors)
    beam = Batch(steering, desired, Learning(neurons=neurons, format="float64"))
    start = beam.network()
    network, squares = (start.weights.T, start.centres, start.variances), np.zeros((epochs, sensors))
    for k, sensor in np.ndindex(squares.shape):
        network, squares[k, sensor] = array_step(np, network, steering[sensor], desired[sensor])
    np.testing.assert_allclose(run(beam, body, epochs, vector_bytes), squares.mean(axis=1), atol=1e-11)
    ours = beam.network()
    for values, expected in zip((ours.weights.T, ours.centres, ours.variances), network, strict=True):
        np.testing.assert_allclose(values, expected, atol=1e-11)


@pytest.mark.parametrize("pull", [1.0, 1 - 1e-9, 0.9, -0.5])
def test_tables_follow_a_centre_that_is_pulled_onto_its_input(pull):
    """The tables divide by what is left of a centre after each pull, which is then nothing."""
    results = []
    for body in (batch.train, batch.train_by_tables):
        learning = Learning(neurons=1, format="float64", eta_w=0, eta_sigma=0, amplifier=None)
        beam = Batch([[1]], [pull + 1], learning)  # the activation is 1, so the pull is the error
        beam.restore(Network(np.ones((1, 1), complex), np.zeros(1), np.ones((1, 1)) + 1e3j, np.ones(1) + 1j))
        results.append([*run(beam, body, 20), *beam.network().centres.ravel()])
    np.testing.assert_allclose(*results, atol=1e-9)


@pytest.mark.parametrize(("algorithm", "step"), [("lms", 0.05), ("nlms", 0.8)])
@pytest.mark.parametrize(("number_format", "error"), [("float64", 1e-13), ("q15", 2e-3)])
def test_lms_matches_numpy(algorithm, step, number_format, error):
    steering, desired = random_problem(7, 5)
    beam, currents = (
        Batch(steering, desired, Learning(algorithm, format=number_format, eta_w=step)),
        np.zeros(7),
    )
    beam.train(2)
    for psi, wanted in [*zip(steering, desired, strict=True)] * 2:
        gain = step / np.vdot(psi, psi).real if algorithm == "nlms" else step
        currents = currents + gain * (wanted - psi @ amplified(currents)) * psi.conj()
    np.testing.assert_allclose(beam.network().bias, currents, atol=error)


def test_steps_descend_the_cost_by_finite_differences():
    (psi,), (desired,) = random_problem(5, 1)
    random = np.random.default_rng(1)
    start = {
        name: 0.3 * random.normal(size=(*shape, 2)) @ [1, 1j] + mean
        for name, shape, mean in (("weights", (5, 3), 0), ("centres", (3, 5), 0), ("variances", (3,), 3 + 3j))
    }

    def cost(weights, centres, variances):
        offset = psi - centres
        re, im = (np.exp(-(part(offset) ** 2).sum(1) / part(variances)) for part in (np.real, np.imag))
        return abs(desired - psi @ weights @ (re + 1j * im)) ** 2 / 2

    steps = {"weights": 0.01, "centres": 0.02, "variances": 0.03}
    learning = Learning("cmm-rbf-raw", 3, "float64", *steps.values(), amplifier=None)
    beam = Batch([psi], [desired], learning)
    beam.restore(Network(bias=np.zeros(5), **start))
    beam.train(1)
    for name, values in start.items():
        gradient = np.zeros_like(values)
        for index in np.ndindex(values.shape):
            for unit in (1, 1j):
                nudge = np.zeros_like(values)
                nudge[index] = 1e-6 * unit
                up, down = (cost(**start | {name: values + sign * nudge}) for sign in (1, -1))
                gradient[index] += unit * (up - down) / 2e-6
        moved = getattr(beam.network(), name) - values
        np.testing.assert_allclose(moved, -steps[name] * gradient, rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize("number_format", ["float32", "q15"])
def test_an_epoch_allocates_nothing_and_calls_nothing(number_format):
    beam = yardstick_batch(16, 4, 10, number_format)
    module = emitted(Kernel(epoch.epoch, beam.shape, beam.learning.number_format))
    assert "load" in module
    assert not [name for name in re.findall(r'call .*?@"?([\w.]+)', module) if not name.startswith("llvm.")]


def emitted(kernel):
    module, pointer = ir.Module(), ir.IntType(8).as_pointer()
    function = ir.Function(module, ir.FunctionType(ir.IntType(32), [pointer] * 3), "epoch")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(kernel.emit(builder, function.args))
    return str(module)


@pytest.mark.parametrize("number_format", ["q15", "q31"])
def test_fixed_point_does_not_depend_on_the_lanes(number_format):
    """From a wild state, so that saturation is compared too."""
    problem, random, results = random_problem(19, 3), np.random.default_rng(2), []
    weights, centres = random.uniform(-0.9, 0.9, (2, 5, 19, 2)) @ [1, 1j]
    start = Network(weights.T, np.zeros(19), centres, random.uniform(0.1, 30, (5, 2)) @ [1, 1j])
    for beams, vector_bytes in ((1, 0), (1, 64), (17, None)):
        trained = Batch(*problem, Learning(neurons=5, format=number_format), beams=beams)
        trained.restore(start)
        errors, network = run(trained, batch.train, 4, vector_bytes), trained.network(beams - 1)
        results.append(
            np.concatenate([errors, network.weights, network.centres, network.variances], axis=None)
        )
    np.testing.assert_array_equal(results[0], results[1])
    np.testing.assert_array_equal(results[0], results[2])


@pytest.mark.parametrize("name", ["uca", "grid"])
@pytest.mark.parametrize(("number_format", "loss_db"), [("q31", 0.01), ("q15", 0.1)])
def test_fixed_point_radiates_as_float32_does(cases, name, number_format, loss_db):
    steering, desired = phasors(cases[name]["steering"]), np.array(cases[name]["desired"])

    def radiated_db(chosen):
        beams = Batch(steering, desired, Learning(format=chosen))
        run(beams, batch.train, 3)
        return 10 * np.log10(np.mean(abs(amplified(beams.currents(steering[0])) @ steering.T - desired) ** 2))

    assert radiated_db(number_format) == pytest.approx(radiated_db("float32"), abs=loss_db)


def test_q15_scales_itself_to_a_large_array():
    fixed, floating = (yardstick_batch(1024, 4, 10, name).train(3) for name in ("q15", "float32"))
    np.testing.assert_allclose(fixed, floating, rtol=0.1)


def test_a_field_of_zeros_leaves_no_subnormal():
    steering, desired = random_problem(6, 10)
    beam = Batch(steering, desired)
    beam.train(3)
    beam.constrain(steering, 0 * desired)
    errors = beam.train(20_000)[0]
    assert errors[-1] == 0 or errors[-1] > np.finfo(np.float32).tiny
    assert errors[-1] < 1e-6 * errors[0]
