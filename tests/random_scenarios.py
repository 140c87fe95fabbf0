"""Random scenarios from the documented ranges, and how much worse than open loop a pass came out."""

import numpy as np

# Each size compiles its own kernels, so sizes come from a list.
ARRAYS = [("grid", 4), ("grid", 8), ("grid", 8), ("triangular", 4), ("line", 16), ("circle", 16)]
ARRAYS += [("line", 6), ("grid", 12)]
SIGNS = {"sidelobe_db": 1, "grating_lobe_db": 1, "null_depth_db": 1, "geo_arc_db": 1, "mask_margin_db": -1}
BROKEN = ("dead_elements", "failures")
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


def draw_calibrated(seed):
    """The keys of a calibrated terminal, and of the `Chamber` in which it is measured.

    It has probes, a line or no feedback, and may have a carrier, handovers and a faulty receiver.
    """
    keys, random = draw(seed), np.random.default_rng([seed, 1])

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def between(low, high):
        return round(float(random.uniform(low, high)), 2)

    array, beam, duration_s = keys["array"], keys["beam"], keys["duration_s"]
    if array.get("rows") == 12:  # which takes long to calibrate
        array |= {"rows": 6, "columns": 6}
        keys["impairments"] = {k: x for k, x in keys["impairments"].items() if k not in BROKEN}
    sky = {key: value for key, value in keys["feedback"].items() if key != "sensors"}
    reach = array.get("rows", 4) * array["spacing_wavelengths"] / 2 + 0.5
    corners = [[x, y, 1] for x in (reach, -reach) for y in (reach, -reach)]
    probes = {"kind": "probes", "positions_wavelengths": corners}
    keys["feedback"] = pick(sky | probes, sky | probes, sky | {"kind": "line"}, {"kind": "none"})
    if keys["feedback"]["kind"] != "none" and random.random() < 0.4:
        fault = {"kind": pick("frozen", "dead", "constant"), "at_s": between(0, duration_s)}
        keys["feedback"]["faults"] = [
            fault | pick({}, {"probe": 0}) | pick({}, {"duration_s": between(1, 60)})
        ]
    if random.random() < 0.5 and keys["amplifier"]["model"] != "polynomial":
        keys["carrier"] = {"modulation": pick("qpsk", "16apsk", "ofdm"), "symbol_rate_hz": 5e6}
    if random.random() < 0.3:
        keys["impairments"]["temperature"] = {"rise_c": between(-40, 40), "time_constant_s": pick(30, 120)}
    if keys["beamformer"] and random.random() < 0.5:
        keys["impairments"] |= {"state_gain_db": between(0, 0.3), "state_phase_deg": between(0, 2)}
    if random.random() < 0.3:
        shell = {"altitude_km": 550, "inclination_deg": 53, "satellites": 1584, "planes": 72, "phasing": 17}
        keys |= {"orbit": {"walker": shell}, "handover": {"every_s": 15, "choose": "random"}}
    if random.random() < 0.2 and array.get("rows") != 8:
        beam["optimise"] = True
    chamber = {}
    if random.random() < 0.25:
        chamber = {
            "antenna_deg": pick((0, 0), (between(0, 40), between(0, 360))),
            "power_only": pick(False, True),
        }
    return keys, chamber


def worst_levels(steps):
    """The worst of each level, turned so that higher is worse."""
    return {
        name: float(np.nanmax(sign * steps[name], initial=FLOOR_DB))
        for name, sign in SIGNS.items()
        if name in steps
    }


def harm_db(steps, *others):
    """By how much each level is worse than in all the other flights; negative is better."""
    theirs = [worst_levels(each) for each in others]
    return {name: ours - max(each[name] for each in theirs) for name, ours in worst_levels(steps).items()}


def perfect(keys):
    """The same flight by an array with no errors. Its chip and its dead elements stay."""
    broken = {key: value for key, value in keys["impairments"].items() if key in BROKEN}
    beamformer = keys["beamformer"] | {"algorithm": "open-loop"}
    changes = {"amplifier": {"model": "linear"}, "impairments": broken, "beamformer": beamformer}
    return keys | changes | {"feedback": {"kind": "none"}}
