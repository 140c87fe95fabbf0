"""Fly nulls on the reference scenario, and print the figures of docs/results/tracking.md."""

from pathlib import Path

import numpy as np

from edgebf.cli.show import print_table
from edgebf.orbit.earth import east_north_up
from edgebf.scenario import load_scenario
from edgebf.tracking import TrackResult, track

LEO = load_scenario(Path(__file__).parents[2] / "leo.json").replace({"metrics_hz": 1})


def radiated_db(result: TrackResult, directions: np.ndarray) -> np.ndarray:
    array, beams = result.array, result.beams
    peak = (beams.radiated * array.steering(beams.boresight)).sum(axis=1)
    return 20 * np.log10(abs(array.pattern(beams.radiated, directions) / peak[:, None]))


def row(name: str, result: TrackResult, medians_db: object = None) -> list[object]:
    summary = result.summary()
    depth_db = summary["null_depth_db"]["median"]
    return [name, depth_db, medians_db, summary["sidelobe_db"]["worst"]]


def main() -> None:
    rng = np.random.default_rng(0)
    azimuth_deg, elevation_deg = rng.uniform(0, 360, 600), np.degrees(np.arcsin(rng.uniform(0.05, 1, 600)))
    directions = east_north_up(azimuth_deg, elevation_deg)
    plain_db = radiated_db(track(LEO, keep_beams=True), directions)
    outside = np.where(plain_db < -28, 1, np.nan)  # only the main and grating lobes are higher
    lit = np.flatnonzero(np.nanmedian(plain_db * outside, axis=0) > -40)

    rows = [row("highest sidelobe", track(LEO.replace({"beam.nulls": [{"sidelobe": "highest"}]})))]
    for three in lit[:30].reshape(-1, 3):
        nulls = [{"azimuth_deg": azimuth_deg[k], "elevation_deg": elevation_deg[k]} for k in three]
        result = track(LEO.replace({"beam.nulls": nulls}), keep_beams=True)
        each_db = np.nanmedian(radiated_db(result, directions[three]) * outside[:, three], axis=0)
        rows.append(row("three lit directions", result, each_db.round(1)))
    nadir = {"mount.on": "satellite", "beam.nulls": [{"theta_deg": 0, "phi_deg": 0}]}
    rows.append(row("nadir, from the satellite", track(LEO.replace(nadir))))
    print_table(["nulls", "median null_depth_db", "median of each null", "worst sidelobe_db"], rows)


if __name__ == "__main__":
    main()
