// The tracked, open-loop and ideal patterns of one step: their pictures, and their levels off the beam.
// Powers come in threes, one for each beam: the co-polar ones, and then any cross-polar ones.
const BEAMS = ["tracked", "open", "ideal"];
const PICTURE_SIZE = Math.round(Math.min(clamp(12 * APERTURE, GRIDDED ? 300 : 200, 600), Math.sqrt(AFFORDABLE_DIRECTIONS / 2)));
// Twelve samples a lobe miss its top by under 0.1 dB. Small arrays are sampled as if they were larger.
const RING_STEP = Math.max(
  1 / (12 * Math.max(APERTURE, GRIDDED ? 8 : 5)),
  data.cone_axis ? 0 : Math.sqrt((2 * Math.PI) / AFFORDABLE_DIRECTIONS),
);
const COARSE = RING_STEP * APERTURE > 1 / 7;

/** Two unit vectors across an axis, of which the first points as high as it can. */
function sideways(axis) {
  const second = unit(Math.hypot(axis[0], axis[1]) < 1e-9 ? [0, 1, 0] : cross(axis, [0, 0, 1]));
  return [cross(second, axis), second];
}

/** The direction of a place on the u-v disc, held at the horizon. */
function fromDisc(u, v) {
  const radius = Math.max(Math.sqrt(u * u + v * v), 1);
  return [u / radius, v / radius, Math.sqrt(Math.max(1 - u * u - v * v, 0))];
}

class Pattern {
  /** `index` is among the steps whose currents the page holds. */
  constructor(index) {
    const { steps, targets, nulls, beams } = data.patterns;
    this.index = index;
    this.moment = nearest(data.steps, steps[index]);
    this.muted = data.contacts[this.moment] < 0;
    this.stretch = data.patterns.stretches[index];
    this.target = unit(targets.subarray(3 * index, 3 * index + 3));
    this.nulls = Array.from({ length: nulls.shape[1] }, (_, n) => {
      const start = 3 * (index * nulls.shape[1] + n);
      return nulls.subarray(start, start + 3);
    });
    // A beam's first row is coherent with the carrier. Any others are distortion, whose power adds.
    this.beams = beams.map(({ words, scales }) =>
      Array.from({ length: words.shape[1] }, (_, r) => {
        const at = index * words.shape[1] + r;
        return Float32Array.from(words.subarray(2 * ELEMENTS * at, 2 * ELEMENTS * (at + 1)), (word) => word * scales[at]);
      }),
    );
    [this.exact, this.quick] = [directMeter, quickMeter].map((meter) => this.#byBeam(meter(this.beams.flat(), this.stretch)));
    this.pictures = this.#pictures();
    this.peaks = this.beams.map((_, beam) => (this.muted ? NaN : this.#peak(beam)));
  }

  /** Each beam's level in one hand towards a direction, in dB against its co-polar peak. */
  levels(direction, hand) {
    const powers = this.exact(...direction);
    return this.peaks.map((peak, beam) => decibels(powers[3 * hand + beam] / peak));
  }

  /** The u, v and hand of the highest sidelobe or grating lobe, as the metrics found it. The ideal beam has none. */
  lobe(beam, grating) {
    const start = 3 * (4 * this.index + 2 * beam + grating), [u, v, hand] = data.patterns.lobes.subarray(start, start + 3);
    const level = [data.tracked, data.open][beam]?.[grating ? "grating_lobe_db" : "sidelobe_db"]?.[this.moment];
    return Number.isFinite(level) && hand >= 0 ? [u / 1e4, v / 1e4, hand] : [NaN, NaN, NaN];
  }

  /** How far a direction is from the beam. A line's beam is a cone about the line. */
  offBeam(direction) {
    const axis = data.cone_axis;
    return axis ? Math.abs(angle(direction, axis) - angle(this.target, axis)) : angle(direction, this.target);
  }

  /** Angles off the beam in degrees, and each beam's highest level at each in its stronger hand, in the level graph's
   *  unit. With two hands, a fourth curve is the tracked beam's cross-polar part. */
  highestOffBeam() {
    const { across, mask } = data.levels;
    const even = Array.from({ length: 1 + across.high / DEGREES / RING_STEP }, (_, i) => i * RING_STEP * DEGREES);
    const corners = mask.angles_deg.flatMap((at) => [at - 1e-6, at + 1e-6]).filter((at) => at > 0 && at < across.high);
    const axis = data.cone_axis ?? this.target, cone = angle(this.target, axis), offsets = this.#offsets();
    const angles = [], curves = Array.from({ length: 2 + HANDS }, () => []);
    for (const off of [...even, ...corners].sort((a, b) => a - b)) {
      const highest = Array(3 * HANDS).fill(-1);
      this.#ring(axis, cone + off / DEGREES, highest);
      if (data.cone_axis) this.#ring(axis, cone - off / DEGREES, highest);
      if (highest[0] < 0 || this.muted) continue;
      angles.push(off);
      curves.forEach((curve, i) => {
        const power = Math.max(highest[i], highest[i + 3] ?? 0);
        curve.push(decibels(power / this.peaks[i % 3]) + offsets[i % 3]);
      });
    }
    return { angles, curves };
  }

  /** What turns levels against the peak into EIRP. The ideal beam has no amplifiers, so it takes the tracked one's. */
  #offsets() {
    if (!data.levels.in_dbw) return [0, 0, 0];
    return [data.tracked, data.open, data.tracked].map((run, beam) => {
      const towards = decibels(this.#coherent(beam, this.target) / this.peaks[beam]);
      return run.eirp_dbw[this.moment] + data.levels.share_db - towards;
    });
  }

  #coherent(beam, direction) {
    const out = [0];
    directMeter(this.beams[beam].slice(0, 1), this.stretch)(...direction, out);
    return out[0];
  }

  /** Raise `highest` to the powers on the part of a ring about an axis that is in front of the array. */
  #ring(axis, polar, highest) {
    const [first, second] = sideways(axis), cos = Math.cos(polar), sin = Math.sin(polar);
    const horizon = (-cos * axis[2]) / (sin * first[2] + 1e-12); // the azimuth's cosine there
    if (polar < 0 || polar > Math.PI || horizon > 1) return;
    const reach = Math.acos(Math.max(horizon, -1));
    const count = data.cone_axis ? 45 : Math.max(Math.ceil((reach * sin) / RING_STEP), 1);
    for (let i = -count; i <= count; i++) {
      const a = sin * Math.cos((reach * i) / count), b = sin * Math.sin((reach * i) / count);
      const powers = this.quick(
        cos * axis[0] + a * first[0] + b * second[0],
        cos * axis[1] + a * first[1] + b * second[1],
        Math.max(cos * axis[2] + a * first[2], 0),
      );
      for (let n = 0; n < 3 * HANDS; n++) highest[n] = Math.max(highest[n], powers[n]);
    }
  }

  #byBeam(meter) {
    const owners = data.hands.flatMap((_, hand) => this.beams.flatMap((rows, beam) => rows.map(() => 3 * hand + beam)));
    const powers = new Float64Array(owners.length), sums = new Float64Array(3 * HANDS);
    return (x, y, z) => {
      meter(x, y, z, powers);
      for (let n = 0; n < 3 * HANDS; n++) sums[n] = 0;
      for (let r = 0; r < owners.length; r++) sums[owners[r]] += powers[r];
      return sums;
    };
  }

  /** Each beam's power on a square of pixels, with u to the right and v upwards. */
  #pictures() {
    const size = PICTURE_SIZE, pictures = Array.from({ length: 3 * HANDS }, () => new Float32Array(size * size));
    for (let pixel = 0; pixel < size * size; pixel++) {
      const u = (2 * (pixel % size) + 1) / size - 1, v = 1 - (2 * Math.floor(pixel / size) + 1) / size;
      if (u * u + v * v > 1 + 8 / size) continue; // two pixels to spare, since the page trims the disc
      const [x, y, z] = fromDisc(u, v), powers = this.quick(x, y, z);
      for (let n = 0; n < 3 * HANDS; n++) pictures[n][pixel] = powers[n];
    }
    return pictures;
  }

  /** The power at the top of the main lobe, as the metrics take it: a grating lobe may be higher. */
  #peak(beam) {
    const power = (direction) => this.#coherent(beam, direction);
    let best = this.target, highest = power(best);
    for (let step = 0.25 / APERTURE, moves = 0; step > 1e-3 / APERTURE && moves < 500; moves++) {
      const from = best;
      for (const side of sideways(from)) {
        for (const length of [step, -step]) {
          const [x, y, z] = from.map((part, i) => part + length * side[i]);
          const tried = unit([x, y, Math.max(z, 0)]), found = power(tried);
          if (found > highest * (1 + 1e-6)) [best, highest] = [tried, found];
        }
      }
      if (best === from) step /= 2;
    }
    const overtopped = [data.tracked, data.open][beam]?.sidelobe_db?.[this.moment] > -0.005;
    return overtopped ? this.pictures[beam].reduce((a, b) => Math.max(a, b), highest) : highest;
  }
}
