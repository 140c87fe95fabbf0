"""From a file to the patterns that an array uses."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgebf.antenna.columns import either_side
from edgebf.antenna.pattern_file.far_field import MOST_SAMPLES, FarField
from edgebf.antenna.pattern_file.grid import Grid, on_grid
from edgebf.antenna.pattern_file.phase_centre import about_own_positions, about_phase_centre
from edgebf.antenna.pattern_file.polarisation import CoPolar, both_parts, co_polar, power_share
from edgebf.antenna.pattern_file.solvers import parse_far_field
from edgebf.antenna.port_patterns import PortPatterns
from edgebf.antenna.position_file import ElementList, parse_element_list
from edgebf.antenna.sampled import SampledElement
from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.files import read_text
from edgebf.base.notes import note
from edgebf.base.tables import LIMIT_MIB, NOT_TABLES, naming_format, note_unused

_NOT_READ = NOT_TABLES | {
    **dict.fromkeys((".msi", ".pln", ".prn"), "an MSI Planet pattern, which has only two cuts,"),
    **dict.fromkeys((".sph", ".swe"), "a spherical-wave expansion"),
    **dict.fromkeys((".aedt", ".hfss"), "an HFSS project"),
    **dict.fromkeys((".efe", ".hfe", ".nfd"), "a near field"),
    ".cst": "a CST project",
    ".grd": "a GRASP grid",
    ".uan": "a Remcom UAN pattern",
    ".nec": "a NEC input deck",
}
_ADVICE = "export the far field as CSV, CST text or .ffs, HFSS .ffd, FEKO .ffe, GRASP .cut or NEC output"
_SAME_PLACE_WAVELENGTHS = 0.02


def read_patterns(
    path: Path,
    positions_wavelengths: Reals,
    frequency_hz: float,
    phase_origin: str = "element",
    polarisation: str | None = None,
) -> SampledElement:
    """One pattern for all elements, or one for each. The highest peak becomes 1, and its gain is kept.

    `phase_origin` is "element" if each one's phases refer to its own position, or "array" if to (0, 0, 0).
    `polarisation` is that of `array.polarisation`; by default it is the strongest at the zenith.
    Between two of the file's frequencies the patterns are interpolated.
    """
    return _at_carrier(path, positions_wavelengths, frequency_hz, phase_origin, polarisation, None)


def read_port_patterns(
    paths: Sequence[Path], positions_wavelengths: Reals, frequency_hz: float, phase_origin: str, ports: int
) -> PortPatterns:
    """Both parts of the field, for elements with so many ports. There is one file, or one for each port."""
    first, *others = each = [
        _at_carrier(path, positions_wavelengths, frequency_hz, phase_origin, None, ports // len(paths))
        for path in paths
    ]
    for other in others:
        if other.field.shape != first.field.shape or not all(map(np.allclose, first[:2], other[:2])):
            raise InputError(f"{paths[1]}: its directions or elements differ from those of {paths[0].name}")
    field = np.stack([x.field.reshape(*x.field.shape[:2], -1, 2) for x in each], axis=3)
    samples = first._replace(field=field.reshape(*field.shape[:2], -1))
    return PortPatterns.of(samples, len(positions_wavelengths), ports)


def _at_carrier(
    path: Path,
    positions: Reals,
    frequency_hz: float,
    origin: str,
    polarisation: str | None,
    ports: int | None,
) -> SampledElement:
    """With `ports`, each pattern has two columns, x and y, and keeps the file's scale."""
    (share, first), *others = either_side(
        lambda at_hz: _read(path, positions * at_hz / frequency_hz, at_hz, origin, polarisation, ports),
        frequency_hz,
    )
    for rest, second in others:
        if first.field.shape != second.field.shape:
            raise InputError(f"{path}: its frequencies on either side of the carrier have other directions")
        turned = second.field * np.exp(-1j * np.angle(np.vdot(first.field, second.field)))  # a feed's delay
        field, gains = share * first.field + rest * turned, (first.peak_gain_dbi, second.peak_gain_dbi)
        gain_dbi = None if gains[0] is None or gains[1] is None else share * gains[0] + rest * gains[1]
        co_polar_share = share * first.share + rest * second.share
        field /= 1 if ports else np.abs(field).max()
        first = first._replace(field=field, peak_gain_dbi=gain_dbi, share=co_polar_share)
    return first


def _read(
    path: Path,
    positions: Reals,
    frequency_hz: float,
    origin: str,
    polarisation: str | None,
    ports: int | None,
) -> SampledElement:
    with naming_format(path, _NOT_READ, _ADVICE):
        text = read_text(path, LIMIT_MIB)
        listed = parse_element_list(text, str(path), frequency_hz, ports=ports or 1)
        far = None if listed else parse_far_field(text, str(path), frequency_hz)
    if listed:
        grid, share = _listed_patterns(path, listed, positions, frequency_hz, polarisation, ports)
    elif far:
        parts = both_parts(far) if ports else [co_polar(far, polarisation)]
        _check_count(far, parts[0], len(positions), ports or 1, origin)
        grid, share = _on_grid(far, parts), 1.0 if ports else power_share(far, parts[0])
        _tell(far, parts)
    if not grid.field.any():
        raise InputError(f"{path}: the pattern is zero everywhere")
    peak = 1.0 if ports else max(float(np.abs(grid.field).max()), 1e-300)
    grid = grid._replace(field=grid.field / peak)
    if grid.field.shape[2] > (2 * ports if ports else 1):
        grid = about_own_positions(str(path), grid, positions, None if listed else origin)
    theta_deg, phi_deg, field = about_phase_centre(str(path), grid)
    if len(phi_deg) > 1:
        phi_deg, field = np.append(phi_deg, phi_deg[0] + 360), np.concatenate([field, field[:, :1]], axis=1)
    element = SampledElement(
        np.radians(theta_deg), np.radians(phi_deg), np.ascontiguousarray(field), share=share
    )
    if not (far and far.level):
        return element
    peak_gain_dbi = 10 * np.log10(far.level) + 20 * np.log10(peak)
    return element._replace(peak_gain_dbi=float(peak_gain_dbi))


def _on_grid(far: FarField, parts: Sequence[CoPolar]) -> Grid:
    """With each pattern's parts side by side."""
    grids = [on_grid(far, part.field, part.spherical) for part in parts]
    field = np.stack([grid.field for grid in grids], axis=3)
    return grids[0]._replace(field=field.reshape(*field.shape[:2], -1))


def _check_count(far: FarField, part: CoPolar, elements: int, ports: int, phase_origin: str) -> None:
    patterns = 1 if far.elements is None else int(far.elements.max()) + 1
    if ports > 1 and patterns not in (ports, ports * elements):
        raise InputError(
            f"{far.source}: has patterns for {patterns} ports, but the array has {ports * elements}; "
            f"give a port column with the {ports} of one element, or with all, element by element, "
            "or a file for each port"
        )
    if patterns not in (ports, ports * elements):
        hint = "; if they are the ports of dual-fed elements, set array.ports to 2"
        raise InputError(
            f"{far.source}: has patterns for {patterns} elements, but the array has {elements}"
            + hint * (patterns in (2, 2 * elements))
        )
    if patterns > 1 and (far.phi_deg is None or not np.iscomplexobj(part.field)):
        raise InputError(f"{far.source}: patterns for each element need a phi column and a phase column")
    if patterns == ports and phase_origin != "element":
        raise InputError(
            f"{far.source}: array.element_phase_origin applies only to a pattern for each element"
        )


def _tell(far: FarField, parts: Sequence[CoPolar]) -> None:
    """Say which part was taken, if there was a choice, and which columns were not used."""
    part = parts[0]
    if len(far.parts) > 1 and len(parts) == 1:
        gain = (
            "" if far.gain is None else f"; the file's total gain at the zenith is {_zenith_dbi(far):.2f} dBi"
        )
        note(f"{far.source}: the pattern is the field's {part.name} part{gain}")
    passed_over = [
        h for name, headings in far.headings.items() if name not in part.made_from for h in headings
    ]
    used = {heading for name in part.made_from for heading in far.headings.get(name, ())}
    note_unused(far.source, [heading for heading in passed_over + far.unused if heading not in used])


def _zenith_dbi(far: FarField) -> float:
    assert far.gain is not None
    return float(10 * np.log10(max(far.gain[far.signed_theta_deg == 0].mean(), 1e-30)))


def _listed_patterns(
    path: Path,
    listed: ElementList,
    positions: Reals,
    frequency_hz: float,
    polarisation: str | None,
    ports: int | None,
) -> tuple[Grid, float]:
    """The `.ffd` files that an HFSS element list names, each for the array's element at its position.

    With them comes the share of their power that is in the part taken.
    """
    theirs = listed.positions_wavelengths - listed.positions_wavelengths.mean(axis=0)
    if len(theirs) != len(positions):
        raise InputError(f"{path}: lists {len(theirs)} elements, but the array has {len(positions)}")
    order = [
        int(np.linalg.norm(theirs - ours, axis=1).argmin()) for ours in positions - positions.mean(axis=0)
    ]
    if np.abs(theirs[order] - positions + positions.mean(axis=0)).max() > _SAME_PLACE_WAVELENGTHS:
        raise InputError(
            f"{path}: its elements are not where the array's are; give it as array.positions_file too"
        )
    grids: list[Grid] = []
    shares = []
    names = np.reshape(listed.files, (len(theirs), -1))[order]
    if names.shape[1] != (ports or 1):
        raise InputError(
            f"{path}: lists {names.size} ports, but the array has {len(order) * (ports or 1)}; "
            "list each element's ports one after the other, at the same place"
        )
    for name in names.ravel():
        file = path.parent / (Path(name).name.removesuffix(".ffd") + ".ffd")
        far = parse_far_field(read_text(file, LIMIT_MIB), str(file), frequency_hz)
        if len(far.lines) * names.size > MOST_SAMPLES:
            raise InputError(
                f"{path}: {names.size} patterns of {len(far.lines):,} directions are past the limit of "
                f"{MOST_SAMPLES:,} samples; export coarser steps"
            )
        parts = both_parts(far) if ports else [co_polar(far, polarisation)]
        shares.append(1.0 if ports else power_share(far, parts[0]))
        polarisation = parts[0].name  # the first element decides for all
        grids.append(grid := _on_grid(far, parts))
        if not all(map(np.array_equal, grid[:2], grids[0][:2])) or grid.field.shape[2] > len(parts):
            raise InputError(f"{file}: its directions differ from those of the list's other patterns")
    if not ports:
        note(f"{path}: the patterns are the field's {polarisation} part")
    return grids[0]._replace(field=np.concatenate([grid.field for grid in grids], axis=2)), float(
        np.mean(shares)
    )
