"""Whether a network for one operating point may be flown at a lower drive."""

from edgebf.base.blas import one_blas_thread
from edgebf.base.errors import InputError
from edgebf.calibration.fit.unit import FittedUnit
from edgebf.calibration.predict.predictor import Predictions, Predictor, along_pass
from edgebf.calibration.problem import Problem
from edgebf.calibration.train.goals import Goals
from edgebf.firmware_model.design import Network
from edgebf.scenario import Scenario


@one_blas_thread()
def refuse_harm_at_lower_drive(scenario: Scenario, network: Network, source: str) -> None:
    """It corrects distortion that is no longer there. Its own model tells whether that does harm."""
    problem = Problem(scenario)
    assert network.fitted is not None and problem.design.purpose
    problem.design.purpose.served_by(network.purpose, source)
    fitted = FittedUnit.from_arrays(network.fitted, problem, source).at(problem.condition)
    predictor = Predictor.nominal(problem, fitted)
    own, open_loop = along_pass([predictor], [network, None])
    goals = Goals(problem, open_loop, open_loop, Predictions({problem.condition: predictor.perfect()}))
    for metric, harm_db in goals.harms_db(own).items():
        raise InputError(
            f"{source}: was learnt at a higher drive, and here would make {metric} {harm_db:.1f} dB "
            "worse than open loop; train it again with calibrate --network, which needs no measurement"
        )
