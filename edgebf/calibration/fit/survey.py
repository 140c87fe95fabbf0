"""From measurements to a hardware model, with an account of how far it can be trusted."""

from dataclasses import dataclass, replace

import numpy as np

from edgebf.antenna.array import NO_GAIN_DB
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress
from edgebf.calibration.fit.ambiguity import USUAL_COUPLING, resolve_coupling, stated_coupling
from edgebf.calibration.fit.channels import Channels
from edgebf.calibration.fit.coverage import rehearsal_error
from edgebf.calibration.fit.echo import at_fixed_antennas, on_a_positioner
from edgebf.calibration.fit.held_out import SLACK, hold_out, refuse_misread, unexplained_error
from edgebf.calibration.fit.identify import Identified, identify
from edgebf.calibration.fit.probing import Probing
from edgebf.calibration.measure.chamber import Chamber, probe_steering
from edgebf.calibration.measure.measurements import Measurements
from edgebf.calibration.measure.plan import FEWEST_PROBES
from edgebf.calibration.mission import Mission
from edgebf.calibration.predict.predictor import Predictor
from edgebf.calibration.predict.scatter import Scatter
from edgebf.calibration.train.carrier import under_carrier

MOST_DOUBT = 0.03
FEWEST_BEAMS = 4  # held out within the scan range, for those beyond it to be set aside


@dataclass(frozen=True, eq=False)
class Survey:
    """What the measurements say of the hardware."""

    identified: Identified
    unseen: Measurements | None  # held out of the fit
    predictor: Predictor  # for training and choosing: with what is known to be there
    cautious: Predictor  # for the report: also with gaps in the readings, the room's echo and failures


def survey(mission: Mission, measurements: Measurements, chamber: Chamber, progress: Progress) -> Survey:
    """Fit the hardware, refuse measurements that cannot be right, and size what the fit leaves open."""
    scenario, array, nominal = mission.scenario, mission.array, mission.design.nominal
    measurements.check(nominal)
    snr_db, geometry = chamber.snr_db_for(scenario), chamber.geometry(array, scenario.frequency_hz)
    recorded, (fitted, unseen) = measurements.origin == "measured", hold_out(measurements)
    if (np.abs(array.element_field(fitted.probes)) < 10 ** (NO_GAIN_DB / 20)).all():
        raise InputError(f"{fitted.source}: the elements have no gain towards the antenna; move it")
    if recorded:
        steering = probe_steering(array, fitted.probes, np.nan_to_num(geometry))
        Channels(fitted, steering / np.abs(nominal).sum()).refuse_swapped()
    else:
        geometry = np.nan_to_num(geometry)
    identified = identify(fitted, array, nominal, mission.drive_limit, geometry, progress)
    if recorded:
        refuse_misread(identified, unseen or fitted, snr_db)

    scatter, noise = _scatter(mission, identified, fitted, unseen or fitted, snr_db)
    model, doubt, echo = identified.model, scatter.doubt, 0.0
    few = len(fitted.probes) < FEWEST_PROBES
    if chamber.tone and recorded:
        model = under_carrier(model, mission.as_designed)
    if recorded and not chamber.anechoic:
        if few:
            model, echo = at_fixed_antennas(model)
        else:
            echo = on_a_positioner(identified, scatter.unexplained, 10 ** (-snr_db / 10), fitted.source)
    steering = identified.steering[:, : array.elements]
    likeliest, mixings = resolve_coupling(model, steering, scatter.doubt, stated_coupling(mission))
    if recorded or few:  # a chamber plan of ours has no gaps
        coupling = 0.0 if mixings else USUAL_COUPLING  # or else the mixings stand for it
        doubt = max(doubt, rehearsal_error(identified, fitted, noise, coupling, mission, progress))
    predictor = Predictor(
        mission, likeliest, known := replace(scatter, lag=0.0), (model, mixings) if mixings else None
    )
    wider, failing = replace(scatter, doubt=doubt, echo=echo), bool(scenario.impairments.failures)
    same = wider == known and not failing
    return Survey(
        identified,
        unseen,
        predictor,
        predictor if same else replace(predictor, scatter=wider, failing=failing),
    )


def _scatter(
    mission: Mission,
    identified: Identified,
    fitted: Measurements,
    unseen: Measurements,
    snr_db: float,
) -> tuple[Scatter, float]:
    """What noise and the model's shape leave open, and the noise's power as if readings had phases."""
    stated, parts = (
        10 ** (-snr_db / 10),
        2 if fitted.power_only else 1,
    )  # a reading of power is half a complex one
    fixed = min(
        parts * identified.freedom / len(fitted), 1.0
    )  # the share of the noise that went into the model
    noise = identified.noise_power / (1 - min(fixed, 0.5))
    if fixed > 0.5:  # the residuals are then no measure of the noise
        noise = max(noise, stated)
    strengths = np.abs(identified.steering[:, : mission.array.elements]) ** 2 + 0j
    signal = float(np.mean(Probing(fitted, strengths).fields(np.abs(fitted.currents) ** 2 + 0j).real))
    doubt = parts * noise * fixed / signal
    if not doubt <= MOST_DOUBT:
        raise InputError(
            f"{fitted.source}: too few or too noisy: noise alone would leave a pattern error of "
            f"{10 * np.log10(doubt):.0f} dB, and the network could do harm; measure more, or at a higher SNR"
        )
    flown = unseen.boresights[:, 2] >= np.cos(np.radians(mission.scan_deg))
    if flown.sum() >= FEWEST_BEAMS:
        unseen = unseen.of_beams(flown)
    credible = min(noise, SLACK * stated)  # residuals far above the stated noise are no noise
    unexplained = max(unexplained_error(identified, unseen, credible) - doubt, 0.0)
    return Scatter.of(mission, doubt, unexplained), parts * noise
