"""Pictures of patterns on the u-v disc."""

import base64
import io

import numpy as np

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.metrics import decibels
from edgebf.metrics.search import angle_deg
from edgebf.metrics.sky import Singles, Sky

DEEPEST_DB = -50.0
COLOURS = ("#0c0a24", "#2c1560", "#6a1c81", "#ab337c", "#e65165", "#fd9567", "#fedc9b", "#fffdf0")
"""From the deepest level to the peak, evenly."""
_SHADES = 100


class Camera:
    """Takes square pictures of one array's patterns, with u to the right and v upwards."""

    def __init__(self, array: Array) -> None:
        self._sky = Sky(array)
        chart = self._sky.chart
        self.size = int(np.clip(2 / chart.step.min(), 200, 320))
        middles = (np.arange(self.size) + 0.5) * 2 / self.size - 1
        uv = np.stack(np.meshgrid(middles, -middles), axis=-1).reshape(-1, 2)
        radius = np.hypot(*uv.T)
        self._lit = radius <= 1 + 2 / self.size  # a pixel to spare, since the page trims the disc
        uv = (uv / np.maximum(radius, 1)[:, None])[self._lit]
        self._directions = np.column_stack([uv, np.sqrt(np.maximum(1 - (uv**2).sum(axis=1), 0))])
        cell = chart.cell(chart.locate(self._directions))
        corners = np.floor(cell) + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[:, None]
        self._corners = (corners @ [chart.shape[1], 1]).astype(np.intp)
        self._nearness = np.prod(1 - np.abs(cell - corners), axis=-1).astype(np.float32)
        self._envelope = self._resampled(self._sky.envelope)

    def levels_db(self, currents: Phasors) -> Reals:
        """The pattern of each row of currents (M, P) at the disc's pixels, against its own highest."""
        # Interpolating the field, not its power, keeps the nulls sharp.
        power = (self._resampled(self._sky.factors(currents)) ** 2).sum(axis=1) * self._envelope
        return decibels(power / np.maximum(power.max(axis=1, keepdims=True), 1e-30))

    def image(self, levels_db: Reals) -> Reals:
        """One pattern's levels as a square, with NaN off the disc."""
        image = np.full(self.size**2, np.nan)
        image[self._lit] = levels_db
        return image.reshape(self.size, self.size)

    def png_uri(self, levels_db: Reals) -> str:
        """One pattern's levels as a picture that a page can hold inline."""
        from PIL import Image

        shades = np.nan_to_num(np.clip(1 - self.image(levels_db) / DEEPEST_DB, 0, 1)) * _SHADES
        picture, file = Image.fromarray(np.rint(shades).astype(np.uint8)), io.BytesIO()
        stops = np.array([list(bytes.fromhex(colour[1:])) for colour in COLOURS])
        places = np.linspace(0, len(stops) - 1, _SHADES + 1)
        palette = np.column_stack([np.interp(places, range(len(stops)), channel) for channel in stops.T])
        picture.putpalette(palette.astype(np.uint8).tobytes())
        picture.save(file, "PNG", compress_level=3)
        return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()

    def highest_off_axis(self, levels_db: Reals, axis: Reals) -> tuple[Reals, Reals]:
        """Whole degrees off an axis, and each pattern's highest level at each."""
        degrees = np.rint(angle_deg(self._directions, axis)).astype(np.intp)
        highest = np.full((len(levels_db), 181), -np.inf, levels_db.dtype)
        for row, levels in zip(highest, levels_db, strict=True):
            np.maximum.at(row, degrees, levels)
        seen = np.isfinite(highest[0])
        return np.arange(181.0)[seen], highest[:, seen]

    def on_axis_db(self, levels_db: Reals, axis: Reals) -> Reals:
        """Each pattern's level at the pixel nearest to an axis."""
        return levels_db[:, np.linalg.norm(self._directions[:, :2] - axis[:2], axis=1).argmin()]

    def _resampled(self, samples: Singles) -> Reals:
        pixels: Reals = (samples.take(self._corners, axis=-1) * self._nearness).sum(axis=-2)
        return pixels
