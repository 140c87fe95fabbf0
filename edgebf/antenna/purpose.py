"""What a scenario asks a network to be learnt for: the numbers of each condition.

They describe physical content, and change smoothly with it. So a pattern from a file that was moved or saved
again is the same pattern. Stored networks hold these numbers, so no definition here may ever change.
"""

import numpy as np
from numpy.typing import ArrayLike

from edgebf.antenna.array import Array
from edgebf.antenna.elements import unit_vectors
from edgebf.base.arrays import Phasors, Reals
from edgebf.carrier import Carrier
from edgebf.firmware_model.design import form_of
from edgebf.firmware_model.purpose import Purpose
from edgebf.orbit.earth import Site, east_north_up
from edgebf.orbit.mount import Mount
from edgebf.scenario import Scenario

Described = dict[str, tuple[ArrayLike, str]]
"""By a condition's key: its numbers, and the same in words."""

# Four plane waves' wavenumbers along four axes: near 1, and with no common period.
_WAVES = np.sqrt([[2, 3, 5, 7], [11, 13, 17, 19], [23, 29, 31, 37], [41, 43, 47, 53]]) % 1 + 0.5
_WAVES *= [[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]]
_DIRECTIONS = 512  # in which element patterns are compared


def build_purpose(scenario: Scenario, array: Array, taper: Phasors, carrier: Carrier | None) -> Purpose:
    """The purpose of a network that is calibrated for this scenario."""
    feedback = scenario.feedback
    described = _element_patterns(scenario, array) | _carrier(scenario, carrier) | _probes(scenario)
    described |= _nulls(scenario) | _keep_out(scenario) | _limits(scenario, carrier)
    return Purpose(
        form_of(scenario.beamformer.algorithm),
        array.positions_wavelengths,
        scenario.reference.frequency_hz,
        taper,
        scenario.reference.backoff_db,
        settings={key: text for key, (_, text) in described.items() if text},
        optimised=scenario.beam.optimise,
        feedback=feedback.kind if feedback.kind in ("probes", "line") and feedback.built_in else None,
        conditions={key: tuple(np.ravel(numbers).tolist()) for key, (numbers, _) in described.items()},
        envelope=scenario.ranges,
    )


def _waves_at(points: Reals) -> Phasors:
    """Each wave (M, 4) at points (M, up to 4)."""
    return np.asarray(np.exp(1j * points @ _WAVES[: points.shape[1]]))


def _fingerprint(points: ArrayLike, axes: int) -> Reals:
    """Eight numbers for a set of points, in any order. They move about as far as any one point does."""
    return np.asarray(_waves_at(np.reshape(points, (-1, axes))).sum(axis=0).view(float))


def _element_patterns(scenario: Scenario, array: Array) -> Described:
    """Noise-like projections of the patterns, which move by about the relative rms change in their power.

    Each element's field is multiplied by its neighbour's conjugate, which drops any phase that all share.
    """
    turn = np.arange(_DIRECTIONS)  # on a spiral that covers the sky evenly, down to 6 degrees
    directions = unit_vectors(np.arccos(1 - 0.9 * (turn + 0.5) / _DIRECTIONS), turn * np.pi * (3 - 5**0.5))
    field = array.element_field(directions)
    products = np.broadcast_to(field * np.roll(field, 1, axis=1).conj(), (_DIRECTIONS, array.elements))
    by_direction, by_element = (
        _waves_at(np.arange(count, dtype=float)[:, None] ** 2) for count in products.shape
    )
    projections = np.sum(by_direction * (products @ by_element), axis=0) / (np.linalg.norm(products) or 1)
    spec = scenario.array
    named = f"cosine to the power {spec.cosine_exponent:g}" if spec.element == "cosine" else spec.element
    text = " and ".join(each.name for each in spec.element_files) or (
        "full_wave" if spec.full_wave else named
    )
    text += f" in {array.polarisation}" * bool(array.patterns)
    return {"element_patterns": (projections.view(float), text)}


def _carrier(scenario: Scenario, carrier: Carrier | None) -> Described:
    """The amplitude's fourth and sixth moments, as levels in dB: an amplifier's gain follows from them."""
    spec = scenario.carrier
    if carrier is None:
        return {"carrier": ([0.0, 0.0], "a tone")}
    power = np.abs(carrier.samples) ** 2
    levels_db = [10 * np.log10(np.mean(power**order)) / (order - 1) for order in (2, 3)]
    text = spec.file.name if spec.file else f"{spec.modulation} with a roll-off of {spec.roll_off:g}"
    return {"carrier": (levels_db, text)}


def _probes(scenario: Scenario) -> Described:
    """Each built-in probe's number, and its position in hundredths of a wavelength."""
    feedback = scenario.feedback
    if not feedback.built_in:
        return {}
    places = [
        (1 + k, *np.multiply(place, 100)) for k, place in enumerate(feedback.positions_wavelengths or ())
    ]
    return {"probes": (_fingerprint([(0, 0, 0, 0)] if feedback.kind == "line" else places, 4), "")}


def _in_array_frame(scenario: Scenario, azimuth_deg: float, elevation_deg: float) -> Reals:
    """A direction in the station's sky, as a vector that moves by 1 for each degree."""
    axes = Mount(scenario.mount, Site.of(scenario.station), 0.0).drawn
    return np.asarray(np.degrees(axes @ east_north_up(azimuth_deg, elevation_deg)))


def _nulls(scenario: Scenario) -> Described:
    """Their directions in the array's frame. No network can learn one that follows another satellite."""
    on_array: list[tuple[Reals, str]] = []
    in_sky: list[tuple[Reals, str]] = []
    for null in scenario.beam.nulls:
        if null.theta_deg is not None and null.phi_deg is not None:
            direction = np.degrees(east_north_up(90 - null.phi_deg, 90 - null.theta_deg))
            on_array.append((direction, f"(theta {null.theta_deg:g}, phi {null.phi_deg:g})"))
        elif null.azimuth_deg is not None and null.elevation_deg is not None:
            direction = _in_array_frame(scenario, null.azimuth_deg, null.elevation_deg)
            in_sky.append((direction, f"(azimuth {null.azimuth_deg:g}, elevation {null.elevation_deg:g})"))
        elif null.sidelobe:
            on_array.append((np.zeros(3), "the highest sidelobe"))
    return {
        key: (_fingerprint([point for point, _ in nulls], 3), " and ".join(t for _, t in nulls) or "none")
        for key, nulls in (("nulls", on_array), ("sky_nulls", in_sky))
    }


def _keep_out(scenario: Scenario) -> Described:
    """The band, and the zenith and the celestial pole in the array's frame, which place it."""
    band, mount, latitude_deg = scenario.beam.geo_keep_out, scenario.mount, scenario.station.latitude_deg
    if band is None:
        return {"keep_out": ([0.0, 0.0, 0.0], "none")}
    numbers = band.level_db, band.half_width_deg, band.min_separation_deg
    attitude = f"tilt {mount.tilt_deg:g}, heading {mount.heading_deg:g}, rotation {mount.rotation_deg:g}"
    return {
        "keep_out": (numbers, "{:g} dB within {:g} deg, with the beam {:g} deg away".format(*numbers)),
        "arc": (
            [_in_array_frame(scenario, 0, elevation_deg) for elevation_deg in (90, latitude_deg)],
            f"a station at latitude {latitude_deg:g} with a mount of ({attitude})",
        ),
    }


def _limits(scenario: Scenario, carrier: Carrier | None) -> Described:
    """The mask's points. One on EIRP counts against what the amplifiers can send into its bandwidth."""
    beam, mask = scenario.beam, scenario.beam.mask
    sidelobes: Described = {"sidelobes": ([beam.sidelobe_db], "")} if beam.optimise else {}
    if mask is None:
        return sidelobes | {"mask": (_fingerprint([], 3), "none")}
    on_eirp, reference_db = mask.kind == "eirp", 0.0
    if on_eirp:
        link = scenario.link
        reference_db = (scenario.amplifier.psat_dbm or 0.0) - (link.transmit_loss_db if link else 0.0)
        reference_db += carrier.share_db(mask.bandwidth_hz) if carrier and mask.bandwidth_hz else 0.0
    points = list(zip(mask.off_axis_deg, mask.limit_db, strict=True))
    text = " and ".join(f"{limit:g} {'dBW' if on_eirp else 'dB'} at {angle:g} deg" for angle, limit in points)
    text += f" from amplifiers of {reference_db:.2f} dBm, after losses, in its bandwidth" * on_eirp
    numbers = _fingerprint([(angle, limit - reference_db, on_eirp) for angle, limit in points], 3)
    return sidelobes | {"mask": (numbers, text)}
