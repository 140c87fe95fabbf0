"""Referring a pattern's phase to the element itself, whatever point the solver took as its origin."""

import numpy as np

from edgebf.antenna.elements import unit_vectors
from edgebf.antenna.pattern_file.grid import Grid
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.notes import note

# A phase centre beyond these, across and along z, is not the element's own: it is the export's origin.
_OWN_WAVELENGTHS = (0.5, 1.0)


def _directions(grid: Grid) -> Reals:
    return unit_vectors(np.radians(grid.theta_deg)[:, None], np.radians(grid.phi_deg))


def about_own_positions(source: str, grid: Grid, positions_wavelengths: Reals, origin: str | None) -> Grid:
    """Take each element's path to the array's origin out of its phase. Counted twice, it ruins every beam.

    `origin` is "element" if the phases do not hold that path, "array" if they do, or None to find out.
    """
    paths = np.exp(2j * np.pi * _directions(grid) @ positions_wavelengths.T)
    field = grid.field.reshape(*paths.shape, -1)  # an element may have several ports and parts
    readings = {"element": field, "array": field * paths.conj()[..., None]}
    # About their own positions the elements' patterns are much alike; about any other point they are not.
    spread = {name: np.var(reading, axis=2).mean() for name, reading in readings.items()}
    likelier = min(spread, key=spread.__getitem__)
    if origin and 2 * spread[likelier] < spread[origin]:
        raise InputError(
            f"{source}: the phases refer to the {likelier}'s origin, not the {origin}'s; "
            f'set array.element_phase_origin to "{likelier}"'
        )
    return grid._replace(field=readings[origin or likelier].reshape(grid.field.shape))


def about_phase_centre(source: str, grid: Grid) -> Grid:
    """Take out the path from a distant origin that all the patterns share.

    It changes no level of the array's pattern, but it turns the phase too fast to be interpolated.
    """
    directions, front = _directions(grid), grid.theta_deg <= 90
    centre = _phase_centre(directions[front], grid.field[front])
    if np.hypot(*centre[:2]) <= _OWN_WAVELENGTHS[0] and abs(centre[2]) <= _OWN_WAVELENGTHS[1]:
        return grid
    moved = grid.field * np.exp(-2j * np.pi * directions @ centre)[..., None]
    if _roughness(moved[front]) > _roughness(grid.field[front]) / 2:
        return grid  # the phase turns for some other reason
    x, y, z = centre.round(2) + 0.0
    note(f"{source}: phases now count from the phase centre, ({x:g}, {y:g}, {z:g}) wavelengths off")
    return grid._replace(field=moved)


def _phase_centre(directions: Reals, field: Phasors) -> Reals:
    """The least-squares point, from the phase steps along theta, which need no unwrapping."""
    products = (field[1:] * field[:-1].conj()).sum(axis=2).ravel()
    weights = np.abs(products)
    steps = 2 * np.pi * np.diff(directions, axis=0).reshape(-1, 3)
    if directions.shape[1] < 3:
        steps[:, :2] = 0  # a symmetric pattern's centre is on the z axis
    return np.asarray(np.linalg.lstsq(weights[:, None] * steps, weights * np.angle(products), rcond=1e-6)[0])


def _roughness(field: Phasors) -> float:
    return float(np.linalg.norm(np.diff(field, axis=0)))
