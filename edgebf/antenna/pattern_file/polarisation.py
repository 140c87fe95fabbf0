"""The co-polar part of a far field. Time goes as exp(+j w t), and hands are the IEEE's, as in the solvers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna.pattern_file.far_field import ORTHOGONAL_PARTS, FarField
from edgebf.antenna.port_patterns import JONES
from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError

_HALF = np.sqrt(0.5)
_SPHERICAL = ("theta", "phi")
_NULL = 0.01  # of the peak's power: a weaker zenith says nothing of the polarisation
_CROSS_POLAR = 0.2  # a stated part with a smaller share of the power is not what the antenna radiates


class CoPolar(NamedTuple):
    """The part that was taken."""

    name: str
    field: NDArray[Any]  # each row's; real if the file gives no phase
    made_from: tuple[str, ...]  # the file's parts
    spherical: bool = False  # whether its phase is that of a theta or phi part


def co_polar(far: FarField, polarisation: str | None) -> CoPolar:
    """The stated part or, by default, the strongest at the zenith."""
    pair = _phased_pair(far)
    part = None if pair and (polarisation or "co" not in far.parts) else _of_scalars(far, polarisation)
    if part is None or (pair and part.name != "co"):
        assert pair is not None
        part = _of_vector(far, pair, polarisation)
    if polarisation:
        _refuse_cross_polar(far, part)
    if np.iscomplexobj(part.field) and not part.spherical:
        return part._replace(field=_single_valued(far, part.field))
    return part


def both_parts(far: FarField) -> list[CoPolar]:
    """Ludwig 3's x and y."""
    if (pair := _phased_pair(far)) is None:
        raise InputError(
            f"{far.source}: two ports or turned elements need two orthogonal parts of the field with their "
            f"phases, such as theta and phi; it has {', '.join(far.parts)}"
        )
    return [_of_vector(far, pair, name) for name in "xy"]


def _phased_pair(far: FarField) -> tuple[str, str] | None:
    phased = (pair for pair in ORTHOGONAL_PARTS if all(np.iscomplexobj(far.parts.get(x, 0)) for x in pair))
    return next(phased, None)


def power_share(far: FarField, part: CoPolar) -> float:
    """How much of the radiated power is in a part; 1 if the file holds no other."""
    if (whole := _whole_power(far)) is None:
        return 1.0
    solid_angles = np.abs(np.sin(np.radians(far.signed_theta_deg))) + 1e-9
    return min(float(solid_angles @ np.abs(part.field) ** 2 / (solid_angles @ whole + 1e-300)), 1.0)


def _whole_power(far: FarField) -> NDArray[Any] | None:
    powers = {name: np.abs(field) ** 2 for name, field in far.parts.items()}
    pairs = (
        powers[a] + powers[b] for a, b in (*ORTHOGONAL_PARTS, ("co", "cross")) if {a, b} <= powers.keys()
    )
    return next(pairs, powers.get("total"))


def _refuse_cross_polar(far: FarField, part: CoPolar) -> None:
    whole = _whole_power(far)
    if whole is not None and np.abs(part.field).max() ** 2 < _CROSS_POLAR * whole.max():
        below_db = 10 * np.log10(whole.max() / max(np.abs(part.field).max() ** 2, 1e-30 * whole.max()))
        raise InputError(
            f"{far.source}: array.polarisation: the {part.name} part peaks {below_db:.1f} dB below the whole "
            "field, so it is cross-polar; leave the key out to take the antenna's own"
        )


def _zenith(far: FarField) -> NDArray[np.bool_]:
    theta = np.abs(far.signed_theta_deg)
    return np.asarray(theta == theta.min())


def _where_to_judge(far: FarField, power: NDArray[Any]) -> tuple[NDArray[np.bool_], bool]:
    """The rows at the zenith or, if it is a null as a monopole's is, all rows; and whether it is."""
    zenith = _zenith(far)
    null = bool(power[zenith].mean() < _NULL * power.max())
    return zenith | null, null


def _of_vector(far: FarField, pair: tuple[str, str], polarisation: str | None) -> CoPolar:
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
        of_x, of_y = (JONES | spherical)[name]
        return np.asarray(of_x * x[rows] + of_y * y[rows])

    power = np.abs(x) ** 2 + np.abs(y) ** 2
    rows, null = _where_to_judge(far, power)
    choices = [*JONES, *(_SPHERICAL if null else ())]
    strongest = max(choices, key=lambda name: np.linalg.norm(part(name, rows)))
    name = strongest if polarisation in (None, "total") else str(polarisation)
    field = np.sqrt(power) * np.exp(1j * np.angle(part(name))) if polarisation == "total" else part(name)
    return CoPolar(polarisation or name, field, pair, name in _SPHERICAL)


def _of_scalars(far: FarField, polarisation: str | None) -> CoPolar:
    """One of the file's own parts, or their total."""
    if far.parts.keys() == {"cross"}:
        raise InputError(f"{far.source}: holds only the cross-polar part")
    found = {name: CoPolar(name, field, (name,), name in _SPHERICAL) for name, field in far.parts.items()}
    for cartesian in ("ex", "ey"):
        if cartesian in found:
            found.setdefault(cartesian[1], found.pop(cartesian))
    for pair in (*ORTHOGONAL_PARTS, ("co", "cross")):
        if "total" not in found and far.parts.keys() >= set(pair):
            found["total"] = CoPolar("total", np.hypot(*(np.abs(far.parts[name]) for name in pair)), pair)
    if polarisation:
        if polarisation not in found:
            raise InputError(
                f"{far.source}: array.polarisation: has no {polarisation} part, nor two parts with phases "
                f"that would give it; it has {', '.join(found)}"
            )
        return found[polarisation]
    # "Co" is only a name: CST gives it to Ludwig 3's y, whatever the antenna radiates.
    rows, null = _where_to_judge(far, np.max([np.abs(part.field) ** 2 for part in found.values()], axis=0))
    strength = {name: float(np.linalg.norm(part.field[rows])) for name, part in found.items()}
    total = strength.pop("total", 0.0)
    strongest = max(
        strength, key=lambda name: strength[name] * (1.01 if name == "co" else 1), default="total"
    )
    # A part with under half the power is cross-polar. Theta and phi have half at a zenith with field.
    enough = total * (0.9 if strongest in _SPHERICAL and not null else _HALF)
    return found[strongest if strength.get(strongest, 0) >= enough else "total"]


def _single_valued(far: FarField, field: Phasors, hand: int | None = None) -> Phasors:
    """Refer a part to axes that do not turn at the zenith, so that it can be interpolated there.

    A circular part that is made of theta and phi parts turns once with phi.
    `hand` is 1 or -1 for one of two circular parts.
    """
    phi = np.radians(far.phi_or_zero_deg)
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
    return field
