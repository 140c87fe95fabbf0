"""The model and its ports in the formats that other tools read."""

from pathlib import Path

import numpy as np

from edgebf.base.arrays import Phasors
from edgebf.fullwave.geometry import DipoleGrid
from edgebf.fullwave.solver import Solution

NEGLIGIBLE_VOLTS = 1e-12  # NEC turns a source of no voltage into 1 V, so such a port is left shorted


def _wires(array: DipoleGrid) -> list[tuple[int, tuple[float, ...]]]:
    """Each wire's segment count, and its two ends and radius in millimetres. The dipoles come first."""
    xs, ys, half, z = array.planes_mm, array.wires_y_mm, array.length_mm / 2, array.height_mm
    wires: list[tuple[int, tuple[float, ...]]] = [
        (array.segments, (x, y - half, z, x, y + half, z, array.radius_mm))
        for y in array.rows_mm
        for x in xs[array.dipole_planes]
    ]
    if array.reflector_mm is not None:
        # NEC joins wires wherever the ends of their segments meet.
        along_x = zip(ys, array.wire_radii_mm, strict=True)
        wires += [(len(xs) - 1, (xs[0], y, 0, xs[-1], y, 0, radius)) for y, radius in along_x]
        wires += [(len(ys) - 1, (x, ys[0], 0, x, ys[-1], 0, array.reflector_radius_mm)) for x in xs]
    return wires


def nec_deck(array: DipoleGrid, excitations: Phasors, step_deg: float = 0.25) -> str:
    """A NEC-2 deck that runs each row of `excitations` and prints its x-z cut. Tag n is port n."""
    cards = [f"CM {array.elements} dipoles over a reflector, written by edgebf", "CE"]
    for tag, (segments, sizes) in enumerate(_wires(array), 1):
        cards.append(f"GW {tag} {segments} " + " ".join(f"{size:.7g}" for size in sizes))
    cards.append("GS 0 0 0.001")
    ground = array.reflector_mm is None
    cards += ["GE 1", "GN 1", "EK 0"] if ground else ["GE 0"]  # the extended kernel does not suit junctions
    cards.append(f"FR 0 1 0 0 {array.frequency_ghz * 1000:.10g} 0")
    feed = array.segments // 2 + 1
    if array.source_ohm:
        cards += [f"LD 4 {n + 1} {feed} {feed} {array.source_ohm:.7g} 0" for n in range(array.elements)]
    span = 180 if ground else 360
    for volts in np.atleast_2d(excitations):
        driven = np.flatnonzero(np.abs(volts) > NEGLIGIBLE_VOLTS)
        cards += [f"EX 0 {n + 1} {feed} 0 {volts[n].real:.7g} {volts[n].imag:.7g}" for n in driven]
        cards.append(f"RP 0 {round(span / step_deg) + 1} 1 1000 {-span // 2} 0 {step_deg:g} 0")
    return "\n".join([*cards, "EN", ""])


def write_touchstone(solution: Solution, folder: Path) -> Path:
    """Write the ports' S-parameters, referred to 50 ohm, as `array.sNp`."""
    import skrf

    frequency = skrf.Frequency.from_f([solution.array.frequency_ghz], unit="GHz")
    path = folder / f"array.s{solution.array.elements}p"
    skrf.Network(frequency=frequency, s=solution.scattering(50)[None], z0=50).write_touchstone(path)
    return path
