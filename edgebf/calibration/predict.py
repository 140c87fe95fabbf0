"""What `track` would score of a network, on the fitted hardware and with all that the fit leaves open."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from edgebf.antenna.shaping import mask_limit_db
from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.carrier import DistortionTerms
from edgebf.calibration.hardware import HardwareModel
from edgebf.calibration.mission import Beams, Mission, limited
from edgebf.calibration.scatter import Scatter
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.network import output
from edgebf.firmware_model.weight_chips import nearest_currents
from edgebf.metrics import Aim, Columns, Scorer, ratio_db
from edgebf.metrics.catalogue import GEOMETRIC
from edgebf.metrics.columns import mask_share_db, relative_eirp, score_emissions, with_link
from edgebf.metrics.link import eirp_dbw
from edgebf.plant import Emission

_NOT_PREDICTED = (*GEOMETRIC, "held_pointing_error_deg")


class Predictor:
    """Scores networks, or open loop where the network is None."""

    def __init__(self, mission: Mission, model: HardwareModel, scatter: Scatter) -> None:
        self.mission, self.model, self.scatter = mission, model, scatter
        mask = mission.scenario.beam.mask
        self.scorer = Scorer(model.radiators, partial(mask_limit_db, mask) if mask else None)

    @cached_property
    def distortion(self) -> DistortionTerms | None:
        """The carrier's terms; None under a tone."""
        designed = self.mission.as_designed
        return DistortionTerms(designed, self.model.full_scale) if designed.expansion else None

    def predict(self, beams: Beams, networks: list[Network | None]) -> list[Columns]:
        """Each network's metrics at each beam. Those of the link hold only for beams along the pass."""
        mission, target = self.mission, beams.boresights
        plain = self._open_loop(beams)
        emissions = [self._emit(beams, self._currents(beams, n)) if n else plain for n in networks]
        dark = {name: (found.directions, found.active) for name, found in beams.dark.items()}
        aim = Aim(self.model.on_radiators(beams.ideal), target, target, dark)
        look, plain_eirp = mission.flown.sample(beams.seconds), relative_eirp(self.scorer, plain, target)
        predictions = []
        for emission, scores in zip(emissions, score_emissions(self.scorer, aim, emissions), strict=True):
            scores["eirp_loss_db"] = ratio_db(plain_eirp, relative_eirp(self.scorer, emission, target))
            columns = with_link(mission.scenario, look, scores, mission.as_designed.amplifier.saturation_dbm)
            predictions.append({name: columns[name] for name in columns if name not in _NOT_PREDICTED})
        return predictions

    def ideal_sidelobes_db(self, beams: Beams) -> Reals:
        """The sidelobes (B,) that a perfect array would have."""
        ideal = self.model.on_radiators(beams.ideal)
        return self.scorer.score(Aim(ideal, beams.boresights, beams.boresights), [ideal])[0]["sidelobe_db"]

    def mask_reference_dbw(self, beams: Beams, currents: Phasors) -> Reals:
        """What a mask on EIRP would read (B,) towards the boresights, for these currents."""
        emission = self._emit(beams, currents)
        scenario, saturation_dbm = self.mission.scenario, self.mission.as_designed.amplifier.saturation_dbm
        relative = relative_eirp(self.scorer, emission, beams.boresights)
        return eirp_dbw(scenario, saturation_dbm, relative, np.zeros(len(beams))) + mask_share_db(scenario)

    def _open_loop(self, beams: Beams) -> Emission:
        chip, currents = self.mission.settings.weights, beams.ideal
        return self._emit(
            beams, nearest_currents(chip, currents, self.mission.drive_limit)[0] if chip else currents
        )

    def _currents(self, beams: Beams, network: Network) -> Phasors:
        """What the board commands. A chip, a short word or its table of patterns needs the controller."""
        mission, alike = self.mission, self.scorer.sky.alike
        if alike and mission.settings.weights is None and not mission.settings.format.startswith("int"):
            return limited(
                beams.steer * (beams.nominal + output(network, beams.boresights)), mission.drive_limit
            )
        controller = Controller(
            replace(mission.design, sensors=0, built_in=False, delay_updates=0), mission.settings, network
        )
        currents = np.empty_like(beams.steer)
        for row, boresight in enumerate(beams.boresights):
            controller.point(boresight)
            controller.shape(beams.nominal[row])
            if controller.sizes.nulls:
                controller.protect(beams.protected[row])
            currents[row] = controller.currents()[0]
        return currents

    def _emit(self, beams: Beams, currents: Phasors) -> Emission:
        """The power is the design's, with the typical channel's gain taken as the designed one."""
        model, designed = self.model, self.mission.as_designed.emit(currents)
        amplified = model.amplify(currents)[0] * self.scatter.draw(beams)
        radiated, distortion = amplified @ model.coupling.T, designed.distortion
        drives, gains = np.abs(currents) ** 2, np.abs(model.gains) ** 2
        power = designed.power * (drives @ gains) / (drives.sum(axis=1) * np.median(gains))
        if distortion and self.distortion:
            terms = (self.distortion.at(currents)[0][1:] * amplified) @ model.coupling.T
            distortion = replace(distortion, radiated=terms)
        return Emission(radiated, power, distortion)
