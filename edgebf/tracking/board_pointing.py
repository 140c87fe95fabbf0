"""A pass flown on the board's own pointing: a pass table, and nulls placed by its kernel."""

from dataclasses import replace

import numpy as np

from edgebf.antenna.build import build_board_shaper
from edgebf.antenna.shaping import Shaper
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.export.backend import spare_calls
from edgebf.firmware_model.export.pointing_calls import pointing_calls
from edgebf.firmware_model.pointing import LEVEL, board_time
from edgebf.kernels.pointing.follow import ATTITUDE
from edgebf.kernels.pointing.outcome import Outcome
from edgebf.kernels.tracking.sizes import CURRENT, DIRECTION
from edgebf.orbit.table import flight_table
from edgebf.scenario import Scenario
from edgebf.tracking.itinerary import Leg


class BoardPointing:
    """Gives a leg `edgebf_follow`'s boresights and `edgebf_null`'s weights, on the controller's back end."""

    def __init__(self, scenario: Scenario, shaper: Shaper, controller: Controller) -> None:
        array, flown = shaper.array, shaper.flown
        self._flown, self._format, self._elements = flown, controller.format, array.elements
        self._table = np.frombuffer(flight_table(flown, bool(shaper.beam.geo_keep_out)), np.uint8).copy()
        self._shapes = bool(shaper.beam.nulls or shaper.beam.geo_keep_out)
        calls = pointing_calls(build_board_shaper(scenario, array, controller))
        self._calls = spare_calls(controller, calls[: 1 + self._shapes])

    def __call__(self, leg: Leg) -> Leg:
        form, table, follow = self._format, self._table, self._calls["follow"]
        times_s, moving = self._flown.times_s(leg.seconds), self._flown.attitudes
        attitudes = form.encode(ATTITUDE, moving.quaternions(times_s) if moving else [LEVEL] * len(times_s))
        directions = form.encode(DIRECTION, leg.boresight)
        nulls = form.encode(DIRECTION, leg.nulls) if self._shapes else None
        shape = len(leg.nominal), 2, self._elements
        nominal = form.encode(CURRENT, np.stack([leg.nominal.real, leg.nominal.imag], 1)).reshape(shape)
        for k, time_s in enumerate(times_s.tolist()):
            # At the very edge of a contact the board's rounding may say to mute. The desk's step then stands.
            followed = follow(
                table, len(table), board_time(time_s).view(np.uint32), attitudes[k], directions[k]
            )
            if nulls is not None and followed == Outcome.OK:  # with no nulls, it gives what `follow` set
                self._calls["null"](nulls[k].ravel(), nulls.shape[1], nominal[k].ravel())
        weights = form.decode(CURRENT, nominal)
        return replace(
            leg, boresight=form.decode(DIRECTION, directions), nominal=weights[:, 0] + 1j * weights[:, 1]
        )
