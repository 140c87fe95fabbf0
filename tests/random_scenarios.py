"""Random scenarios from the documented ranges, and how much worse than open loop a pass came out."""

import numpy as np

# Each size compiles its own kernels, so sizes come from a list.
ARRAYS = [("grid", 4), ("grid", 8), ("grid", 8), ("triangular", 4), ("line", 16), ("circle", 16)]
ARRAYS += [("line", 6), ("grid", 12)]
FLOOR_DB = -80  # nothing radiates or measures a level below this, so two such levels tie


def draw(seed):
    """One scenario's keys. Half of the draws of each impairment are mild, and the rest reach its extremes."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def between(low, high):
        return round(float(random.uniform(low, high)), 2)

    def sometimes(share, keys):
        return keys if random.random() < share else {}

    layout, size = pick(*ARRAYS)
    planar = layout in ("grid", "triangular")
    elements = size * size if planar else size
    array = {"layout": layout, **({"rows": size, "columns": size} if planar else {"elements": size})}
    array |= {"spacing_wavelengths": pick(0.5, 0.5, between(0.35, 0.8))}
    array |= sometimes(0.4, {"element": pick("cosine", "dipole")})
    taper = (
        "uniform" if layout == "circle" else pick("chebyshev", "chebyshev", "taylor", "gaussian", "uniform")
    )
    null = {"theta_deg": between(20, 80), "phi_deg": between(0, 360)}
    beam = {"taper": taper, "sidelobe_db": between(-45, -18)}
    beam |= sometimes(0.3, {"nulls": [null]})
    beam |= sometimes(0.15, {"geo_keep_out": {"level_db": between(-50, -30)}})
    beam |= sometimes(0.3, {"mask": {"off_axis_deg": [40, 90], "limit_db": [-15, -25]}})
    update_hz, duration_s = pick((0.2, 240), (1, 240), (3, 240), (10, 120), (10, 120), (100, 15))
    impairments = {
        "gain_db": pick(between(0, 0.7), between(0, 3)),
        "phase_deg": pick(between(0, 8), between(0, 60)),
    }
    impairments |= sometimes(0.7, {"coupling_db": pick(between(-35, -20), between(-30, -14))})
    impairments |= sometimes(0.15, {"dead_elements": [int(random.integers(elements))]})
    failure = {"element": int(random.integers(elements)), "at_s": between(0, duration_s)}
    impairments |= sometimes(0.15, {"failures": [failure]}) | sometimes(0.2, {"temperature": {}})
    feedback = {"sensors": pick(1, 2, 4, 10, 10, 10, 32), "snr_db": pick(between(35, 70), between(0, 50))}
    feedback |= {"warmup_epochs": pick(0, 300, 300)} | sometimes(0.2, {"delay_updates": pick(2, 10)})
    feedback |= sometimes(0.15, {"converter_bits": int(random.integers(3, 14))})
    feedback |= sometimes(0.15, {"outlier_fraction": pick(0.01, 0.05, 0.3)})
    feedback |= sometimes(0.2, {"gain_db": between(-20, 5), "phase_drift_deg_s": between(-30, 30)})
    feedback |= sometimes(
        0.15, {"dropouts": [{"at_s": between(0, duration_s), "duration_s": between(1, 30)}]}
    )
    amplifier = {"model": pick("saleh", "saleh", "rapp", "rapp", "linear", "polynomial")}
    amplifier |= {
        "backoff_db": pick(between(6, 15), between(0, 10)),
        **sometimes(0.3, {"spread_db": between(0, 1)}),
    }
    return {
        "orbit": {"altitude_km": between(400, 1200), "max_elevation_deg": between(45, 90)},
        "station": {"latitude_deg": between(-60, 60), "longitude_deg": 0},
        "min_elevation_deg": between(20, 40),
        "duration_s": duration_s,
        "update_hz": update_hz,
        "metrics_hz": min(update_hz, 48 / duration_s),
        "array": array,
        "beam": beam,
        "amplifier": amplifier,
        "impairments": impairments,
        "feedback": feedback,
        "beamformer": sometimes(0.25, {"weights": {"kind": pick("polar", "adar1000", "iq")}}),
        "seed": seed,
    }


def harm_db(steps, open_loop):
    """By how much each measure is worse than open loop's; negative is better."""
    harm = {"eirp_loss_db": float(np.median(steps["eirp_loss_db"]))}
    for name, sign in (("sidelobe_db", 1), ("null_depth_db", 1), ("geo_arc_db", 1), ("mask_margin_db", -1)):
        if name in steps:
            ours, theirs = (np.nanmax(sign * x[name], initial=FLOOR_DB) for x in (steps, open_loop))
            harm[name] = float(ours - theirs)
    return harm
