// The power that currents radiate. A "row" is one excitation: real and imaginary parts, interleaved.
// A "meter" is a function (x, y, z, out) that writes each of some rows' power towards a unit vector,
// for one hand of polarisation after the other. Ports of one kind have the same pattern.
// On another channel than the first, the positions in wavelengths are `stretch` times as large.
const ELEMENTS = data.positions.shape[0];
const [X, Y, Z] = [0, 1, 2].map((axis) => {
  const along = Float64Array.from({ length: ELEMENTS }, (_, p) => data.positions[3 * p + axis]);
  const [low, high] = [Math.min(...along), Math.max(...along)];
  // About the array's middle, the field's phase turns slowly enough to interpolate.
  return Object.assign(along.map((at) => at - (low + high) / 2), { extent: high - low });
});
const APERTURE = Math.max(X.extent, Y.extent, Z.extent, 1); // in wavelengths; a lobe is 1 / APERTURE wide
const HANDS = data.hands.length, PATTERNS = data.element.words.shape[2];
const KINDS = PATTERNS / HANDS, KIND = data.element.kinds;

const elementField = new Float64Array(2 * PATTERNS);
/** Fill `elementField`, by the same linear interpolation in theta and phi as the plant's. */
function lookUpElement(x, y, z) {
  const { theta, phi, words, scales } = data.element;
  let row = 0, down = 0, column = 0, along = 0;
  if (theta.length > 1) {
    const at = Math.atan2(Math.sqrt(x * x + y * y), z);
    row = below(theta, at);
    down = (at - theta[row]) / (theta[row + 1] - theta[row]);
  }
  if (phi.length > 1) {
    const turns = (Math.atan2(y, x) - phi[0]) / (2 * Math.PI);
    const at = phi[0] + 2 * Math.PI * (turns - Math.floor(turns));
    column = below(phi, at);
    along = (at - phi[column]) / (phi[column + 1] - phi[column]);
  }
  elementField.fill(0);
  if (down > 1 + 1e-6) return; // past the last theta there is no field
  for (let corner = 0; corner < 4; corner++) {
    const weight = (corner & 1 ? down : 1 - down) * (corner & 2 ? along : 1 - along);
    const cell = (row + (corner & 1)) * phi.length + column + (corner >> 1);
    if (weight === 0) continue;
    for (let i = 0; i < 2 * PATTERNS; i++) elementField[i] += weight * scales[cell] * words[2 * PATTERNS * cell + i];
  }
}

const TURN = 4096; // a table and one step of Taylor's series are several times faster than Math.sin
const SINES = Float64Array.from({ length: TURN * 1.25 }, (_, i) => Math.sin((2 * Math.PI * i) / TURN));
const steering = new Float64Array(2 * ELEMENTS * HANDS);

/** A meter that sums over the elements. */
const directMeter = (rows, stretch) => (x, y, z, out) => {
  lookUpElement(x, y, z);
  for (let p = 0; p < ELEMENTS; p++) {
    const at = TURN * stretch * (x * X[p] + y * Y[p] + z * Z[p]), whole = Math.floor(at + 0.5);
    const rest = (at - whole) * ((2 * Math.PI) / TURN), i = whole & (TURN - 1);
    const cos = SINES[i + TURN / 4] - rest * SINES[i], sin = SINES[i] + rest * SINES[i + TURN / 4];
    for (let hand = 0; hand < HANDS; hand++) {
      const own = 2 * (hand * KINDS + KIND[p]), to = 2 * (hand * ELEMENTS + p);
      steering[to] = cos * elementField[own] - sin * elementField[own + 1];
      steering[to + 1] = sin * elementField[own] + cos * elementField[own + 1];
    }
  }
  for (let hand = 0; hand < HANDS; hand++) {
    for (let r = 0; r < rows.length; r++) {
      const row = rows[r];
      let real = 0, imaginary = 0;
      for (let i = 0, s = 2 * hand * ELEMENTS; i < 2 * ELEMENTS; i += 2, s += 2) {
        real += row[i] * steering[s] - row[i + 1] * steering[s + 1];
        imaginary += row[i] * steering[s + 1] + row[i + 1] * steering[s];
      }
      out[hand * rows.length + r] = real * real + imaginary * imaginary;
    }
  }
};

// In a flat array of few kinds, each kind is summed once on a u-v grid, one axis at a time, and then interpolated.
const GRID_SAMPLES_A_LOBE = 6, MOST_GRID_CELLS = 1 << 20;
const [U, V] = [X, Y].map((along) => {
  const half = along.extent ? Math.max(Math.ceil(GRID_SAMPLES_A_LOBE * along.extent), 96) : 1;
  const groups = new Map(); // elements by their position along this axis
  along.forEach((at, p) => groups.get(at)?.push(p) ?? groups.set(at, [p]));
  const count = 2 * half + 4, tables = new Map();
  const phasors = (at) => {
    const phase = (i) => (2 * Math.PI * at * ((i >> 1) - half - 1)) / half;
    if (!tables.has(at)) tables.set(at, Float32Array.from({ length: 2 * count }, (_, i) => (i & 1 ? Math.sin : Math.cos)(phase(i))));
    return tables.get(at);
  };
  return { half, count, groups, phasors };
});
const GRIDDED = KINDS <= 8 && Z.extent < 1e-6 && KINDS * U.count * V.count <= MOST_GRID_CELLS;

/** sums[start..] += (real + j imaginary) * terms */
function addScaled(sums, start, real, imaginary, terms) {
  for (let i = 0; i < terms.length; i += 2) {
    sums[start + i] += real * terms[i] - imaginary * terms[i + 1];
    sums[start + i + 1] += real * terms[i + 1] + imaginary * terms[i];
  }
}

function arrayFactor(row, kind, stretch) {
  const grid = new Float32Array(2 * U.count * V.count), line = new Float32Array(2 * U.count);
  for (const [y, members] of V.groups) {
    line.fill(0);
    for (const p of members) if (KIND[p] === kind) addScaled(line, 0, row[2 * p], row[2 * p + 1], U.phasors(X[p] * stretch));
    const phasors = V.phasors(y * stretch);
    for (let v = 0; v < V.count; v++) addScaled(grid, v * line.length, phasors[2 * v], phasors[2 * v + 1], line);
  }
  return grid;
}

/** Write the four Catmull-Rom weights for a direction cosine, and return the first one's sample. */
function cubic(axis, cosine, weights) {
  const at = (clamp(cosine, -1, 1) + 1) * axis.half, first = Math.floor(at), t = at - first;
  weights[0] = t * (t * (1 - t / 2) - 0.5);
  weights[1] = 1 + t * t * (1.5 * t - 2.5);
  weights[2] = t * (t * (2 - 1.5 * t) + 0.5);
  weights[3] = (t * t * (t - 1)) / 2;
  return first;
}

function gridMeter(rows, stretch) {
  const grids = rows.flatMap((row) => Array.from({ length: KINDS }, (_, kind) => arrayFactor(row, kind, stretch)));
  const across = new Float64Array(4), up = new Float64Array(4), fields = new Float64Array(2 * HANDS);
  return (x, y, z, out) => {
    lookUpElement(x, y, z);
    const first = 2 * (cubic(V, y, up) * U.count + cubic(U, x, across));
    for (let r = 0; r < rows.length; r++) {
      for (let i = 0; i < 2 * HANDS; i++) fields[i] = 0;
      for (let kind = 0; kind < KINDS; kind++) {
        const g = grids[r * KINDS + kind];
        let real = 0, imaginary = 0;
        for (let j = 0, i = first; j < 4; j++, i += 2 * U.count) {
          real += up[j] * (across[0] * g[i] + across[1] * g[i + 2] + across[2] * g[i + 4] + across[3] * g[i + 6]);
          imaginary += up[j] * (across[0] * g[i + 1] + across[1] * g[i + 3] + across[2] * g[i + 5] + across[3] * g[i + 7]);
        }
        for (let hand = 0, own = 2 * kind; hand < HANDS; hand++, own += 2 * KINDS) {
          fields[2 * hand] += real * elementField[own] - imaginary * elementField[own + 1];
          fields[2 * hand + 1] += real * elementField[own + 1] + imaginary * elementField[own];
        }
      }
      for (let hand = 0; hand < HANDS; hand++) out[hand * rows.length + r] = fields[2 * hand] ** 2 + fields[2 * hand + 1] ** 2;
    }
  };
}

/** The meter for whole pictures, and how many directions it can serve in a few tenths of a second. */
const quickMeter = GRIDDED ? gridMeter : directMeter;
const AFFORDABLE_DIRECTIONS = GRIDDED ? 1.2e6 / Math.sqrt(KINDS) : Math.min(4e7 / (ELEMENTS * HANDS), 4e5);
