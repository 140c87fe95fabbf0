"""The co-polar part of a far field. Time goes as exp(+j w t), and hands are the IEEE's, as in the solvers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna.pattern_file.far_field import ORTHOGONAL_PARTS, FarField
from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError

_HALF = np.sqrt(0.5)
# Each polarisation's part, as weights of Ludwig 3's x and y.
_OF_X_AND_Y = {
    "x": (1, 0),
    "y": (0, 1),
    "rhcp": (_HALF, 1j * _HALF),
    "lhcp": (_HALF, -1j * _HALF),
    "slant45": (_HALF, _HALF),
    "slant135": (-_HALF, _HALF),
}
_NULL = 0.01  # of the peak's power: a weaker zenith says nothing of the polarisation


class CoPolar(NamedTuple):
    """The part that was taken."""

    name: str
    field: NDArray[Any]  # each row's; real if the file gives no phase
    made_from: tuple[str, ...]  # the file's parts


def co_polar(far: FarField, polarisation: str | None) -> CoPolar:
    """The stated part or, by default, the strongest at the zenith."""
    pair = next(
        (p for p in ORTHOGONAL_PARTS if all(np.iscomplexobj(far.parts.get(name, 0)) for name in p)), None
    )
    if pair and "co" not in far.parts:
        name, field = _of_vector(far, pair, polarisation)
        made_from: tuple[str, ...] = pair
    else:
        name, field, made_from = _of_scalars(far, polarisation)
    if np.iscomplexobj(field) and name not in ("theta", "phi"):
        field = _single_valued(far, field)
    return CoPolar(name, field, made_from)


def _zenith(far: FarField) -> NDArray[np.bool_]:
    theta = np.abs(far.signed_theta_deg)
    return np.asarray(theta == theta.min())


def _where_to_judge(far: FarField, power: NDArray[Any]) -> tuple[NDArray[np.bool_], bool]:
    """The rows at the zenith or, if it is a null as a monopole's is, all rows; and whether it is."""
    zenith = _zenith(far)
    null = bool(power[zenith].mean() < _NULL * power.max())
    return zenith | null, null


def _of_vector(far: FarField, pair: tuple[str, str], polarisation: str | None) -> tuple[str, Phasors]:
    """Any polarisation, from two orthogonal parts with their phases."""
    first, second = (far.parts[name] for name in pair)
    phi = np.radians(far.phi_or_zero_deg)
    cosine, sine = np.cos(phi), np.sin(phi)
    if pair[0] == "rhcp":
        right, left = (_single_valued(far, part, hand) for part, hand in ((first, 1), (second, -1)))
        x, y = _HALF * (right + left), -1j * _HALF * (right - left)
    elif pair[0] == "theta":
        x, y = first * cosine - second * sine, first * sine + second * cosine
    else:
        x, y = first, second

    def part(name: str, rows: Any = slice(None)) -> Phasors:
        spherical = {"theta": (cosine[rows], sine[rows]), "phi": (-sine[rows], cosine[rows])}
        of_x, of_y = (_OF_X_AND_Y | spherical)[name]
        return np.asarray(of_x * x[rows] + of_y * y[rows])

    power = np.abs(x) ** 2 + np.abs(y) ** 2
    rows, null = _where_to_judge(far, power)
    choices = [*_OF_X_AND_Y, *(("theta", "phi") if null else ())]
    strongest = max(choices, key=lambda name: np.linalg.norm(part(name, rows)))
    if polarisation == "total":
        return polarisation, np.sqrt(power) * np.exp(1j * np.angle(part(strongest)))
    return polarisation or strongest, part(polarisation or strongest)


def _of_scalars(far: FarField, polarisation: str | None) -> CoPolar:
    """One of the file's own parts, or their total."""
    found = {name: CoPolar(name, field, (name,)) for name, field in far.parts.items() if name != "cross"}
    for cartesian in ("ex", "ey"):
        if cartesian in found:
            found.setdefault(cartesian[1], found.pop(cartesian))
    for pair in (*ORTHOGONAL_PARTS, ("co", "cross")):
        if "total" not in found and far.parts.keys() >= set(pair):
            found["total"] = CoPolar("total", np.hypot(*(np.abs(far.parts[name]) for name in pair)), pair)
    if not found:
        raise InputError(f"{far.source}: holds only the cross-polar part")
    if polarisation:
        if polarisation not in found:
            raise InputError(
                f"{far.source}: array.polarisation: has no {polarisation} part, nor two parts with phases "
                f"that would give it; it has {', '.join(found)}"
            )
        return found[polarisation]
    if "co" in found:
        return found["co"]
    rows, null = _where_to_judge(far, np.max([np.abs(part.field) ** 2 for part in found.values()], axis=0))
    strength = {name: float(np.linalg.norm(part.field[rows])) for name, part in found.items()}
    total = strength.pop("total", 0.0)
    strongest = max(strength, key=strength.__getitem__, default="total")
    # A part with under half the power is cross-polar. Theta and phi each have half at any lit zenith.
    enough = total * (0.9 if strongest in ("theta", "phi") and not null else _HALF)
    return found[strongest if strength.get(strongest, 0) >= enough else "total"]


def _single_valued(far: FarField, field: Phasors, hand: int | None = None) -> Phasors:
    """Refer a part to axes that do not turn at the zenith, so that it can be interpolated there.

    A circular part that is made of theta and phi parts turns once with phi. A file may also reverse its
    axes on the far side of a cut through the zenith. `hand` is 1 or -1 for one of two circular parts.
    """
    theta, phi = far.signed_theta_deg, np.radians(far.phi_or_zero_deg)
    zenith = _zenith(far) & (True if far.elements is None else far.elements == 0)
    # Both hands turn or neither does, and the weaker may be only noise.
    rings = [(field, 1)] if hand is None else [(far.parts["rhcp"], 1), (far.parts["lhcp"], -1)]
    rings = [(part[zenith], sense) for part, sense in rings]

    def coherent(turns: int) -> float:
        return sum(abs(np.sum(ring * np.exp(1j * sense * turns * phi[zenith]))) ** 2 for ring, sense in rings)

    whole = zenith.sum() * sum(np.linalg.norm(ring) ** 2 for ring, _ in rings)
    lit = whole > _NULL * (zenith.sum() * np.abs(field).max()) ** 2
    if not lit:
        return field
    if (turns := next((n for n in (0, 1, -1) if coherent(n) > 0.9 * whole), 0)) != 0:
        field = field * np.exp(1j * (hand or 1) * turns * phi)
    if hand is None and (behind := (theta < 0) & (theta > -180)).any():
        beside = (theta == theta[behind].max()) & (True if far.elements is None else far.elements == 0)
        if abs(np.angle(field[beside].sum() * field[zenith].sum().conj())) > 2.5:
            field = np.where(behind, -field, field)
    return field
