"""An array's S-parameters, from a Touchstone file."""

import re
import warnings
from functools import lru_cache
from pathlib import Path

import numpy as np
from skrf.io.touchstone import Touchstone
from skrf.network import renormalize_s

from edgebf.antenna.columns import name_families, out_of_order
from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.base.files import read_text
from edgebf.base.touchstone import LIMIT_MIB, REFERENCE_OHM, SAME_FREQUENCY, parse_touchstone

# HFSS writes "! Port[2] = 10:1", and CST "! Touchstone port 2 = CST MWS port 10 ("a label")".
_PORT_NAME = re.compile(
    r'^[ \t]*![ \t]*(?:port ?\[\d+\]|touchstone port \d+) ?= ?(.{0,200}?)(?: \(".*)?\s*?$',
    re.MULTILINE | re.IGNORECASE,
)
_ONE_WAY = 0.03  # a transmission this far below its reverse was not measured,
_FAINT = 0.003  # unless both are as weak as an analyser's noise


def read_scattering(
    path: Path, elements: int, frequency_hz: float, each: int = 1, more: bool = True
) -> Phasors:
    """The S matrix of all the file's ports at a frequency, referred to 50 ohm.

    The first so many ports are the `elements`', of which `each` has one or two. There may be `more`.
    """
    network = _parse(path, read_text(path, LIMIT_MIB), elements, each, more)
    hertz = network.f
    if not hertz[0] * (1 - SAME_FREQUENCY) <= frequency_hz <= hertz[-1] * (1 + SAME_FREQUENCY):
        raise InputError(
            f"{path}: does not cover frequency_hz, {frequency_hz / 1e9:g} GHz: it runs from "
            f"{hertz[0] / 1e9:g} to {hertz[-1] / 1e9:g} GHz"
        )
    below, share = divmod(float(np.interp(frequency_hz, hertz, np.arange(len(hertz)))), 1)
    rows = [int(below), int(below) + (share > 0)]
    pair = _at_50_ohm(path, network, rows)
    if not (np.abs(pair) <= 1.05).all():
        raise InputError(
            f"{path}: an S-parameter at the carrier is above 1 or not a number, which no antenna gives; "
            "check the format (DB, MA or RI) on the # line"
        )
    for row in rows:
        _refuse_unmeasured(path, network.s, row, elements)
    # Interpolate magnitude and phase apart: a delay turns the phase, and a chord would lose magnitude.
    magnitude = (1 - share) * np.abs(pair[0]) + share * np.abs(pair[1])
    phase = np.angle(pair[0]) + share * np.angle(pair[1] * pair[0].conj())
    return np.asarray(magnitude * np.exp(1j * phase))


def _refuse_unmeasured(path: Path, scattering: Phasors, row: int, elements: int) -> None:
    """An analyser that drives only one port, such as a NanoVNA, saves zeros for the other's parameters."""
    advice = "drive every port in turn, or copy each value from its mirror image"
    size = np.abs(scattering[row])
    # Antennas are reciprocal. Of the ports after the elements', only what they receive is used.
    one_way = ((size < _ONE_WAY * size.T) & (size.T > _FAINT))[:, :elements]
    if one_way.any():
        to, of = np.argwhere(one_way)[0]
        raise InputError(
            f"{path}: S({to + 1},{of + 1}) is {size[to, of]:.2g} and S({of + 1},{to + 1}) is "
            f"{size[of, to]:.2g}, so it was measured one way only; {advice}"
        )
    reflected = np.abs(scattering.diagonal(axis1=1, axis2=2)[:, :elements]).max(axis=0)
    if reflected.min() < 1e-6 and reflected.max() > _FAINT:
        port = reflected.argmin() + 1
        raise InputError(f"{path}: S({port},{port}) is zero throughout, so it was not measured; {advice}")


def _at_50_ohm(path: Path, network: Touchstone, rows: list[int]) -> Phasors:
    """The S matrices of some of the file's frequencies, renormalised from the ports' own impedances."""
    scattering, ohm = network.s[rows], np.asarray(network.z0, dtype=complex)
    if ohm.shape != network.s.shape[:2]:
        raise InputError(f"{path}: needs one impedance for each port at each frequency")
    ohm = ohm[rows]
    if not (np.isfinite(ohm) & (ohm.real >= 0) & (ohm != 0)).all():
        raise InputError(f"{path}: a port's impedance is zero, negative or not a number")
    if (ohm == REFERENCE_OHM).all() or not np.isfinite(scattering).all():
        return np.asarray(scattering)
    try:
        with warnings.catch_warnings(action="ignore"):
            waves = network.s_def or "power"
            return np.asarray(renormalize_s(scattering, ohm, REFERENCE_OHM, s_def=waves, s_def_old=waves))
    except np.linalg.LinAlgError:
        raise InputError(f"{path}: cannot be renormalised to {REFERENCE_OHM} ohm") from None


@lru_cache(maxsize=1)  # a study builds many plants from one file, which can take seconds to parse
def _parse(path: Path, content: str, elements: int, each: int, more: bool) -> Touchstone:
    def check_ports(ports: int) -> None:
        if ports < elements or (ports > elements and not more):
            wanted = f"{elements} elements"
            if each > 1:
                wanted = (
                    f"{elements}; number them element by element, "
                    "so that ports 1 and 2 are the first element's"
                )
            elif ports == 2 * elements:
                wanted += "; if they have two ports, set array.ports to 2"
            raise InputError(f"{path}: has {ports} ports, but the array has {wanted}")
        _refuse_another_order(path, content, elements)

    return parse_touchstone(path, content, check_ports, elements)


def _refuse_another_order(path: Path, content: str, elements: int) -> None:
    """A solver may sort its ports' names as text, so that port 10 comes before port 2."""
    names = [name.strip() for name in _PORT_NAME.findall(content)]
    row = out_of_order(names)
    # If just as many ports as there are elements have names of one kind, those are the elements'.
    whole = [family for family in name_families(names) if len(family) == elements > 1]
    if row is None and whole and not any(family[-1] < elements for family in whole):
        row = whole[0][-1]
    if row is not None:
        raise InputError(
            f"{path}: port {row + 1} is named {names[row]!r}, but the elements' ports must come first and "
            "in their order; export them so or, if they are, delete the comments that name the ports"
        )
