// Reads the levels under the pointer. A click, a tap or a key holds the reading, until Escape.
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };
const INVITATION = byId("direction").textContent;
const readings = { passing: null, held: null }; // each is a function that tells it, for the moment now shown

const threeLevels = (levels, unit) =>
  ["tracked", "open loop", "ideal"].map((name, beam) => `${name} ${figure(levels[beam])}`).join(", ") + ` ${unit}`;

/** Azimuth and elevation in degrees of a direction in the array's frame. */
function lookAngles(direction) {
  const [east, north, up] = data.to_station.map((row) => dot(row, direction));
  return [(Math.atan2(east, north) * DEGREES + 360) % 360, Math.asin(clamp(up, -1, 1)) * DEGREES];
}

function tell(direction, levels) {
  for (const mark of all(".probe")) place(mark, NaN);
  for (const node of all(".level")) node.textContent = "";
  byId("direction").textContent = direction;
  byId("levels").textContent = levels;
}

function read(changes = {}) {
  Object.assign(readings, changes);
  (readings.passing ?? readings.held ?? (() => tell(INVITATION, "")))();
}

function probeDiscs(row, pattern, hand, direction) {
  const levels = pattern.levels(direction, hand), [x, y, z] = direction;
  const theta = Math.acos(z) * DEGREES, phi = (Math.atan2(y, x) * DEGREES + 360) % 360;
  const where = [`u ${figure(x, 3)}, v ${figure(y, 3)}`, `θ ${figure(theta, 1)}°, φ ${figure(phi, 1)}°`];
  if (data.to_station) where.push(lookAngles(direction).map((at, i) => `${i ? "el" : "az"} ${figure(at, 1)}°`).join(", "));
  where.push(`${figure(pattern.offBeam(direction) * DEGREES, 1)}° off the beam`);
  const when = row.dataset.name ? `${row.dataset.name}: ` : "";
  tell(when + where.join("; "), (hand ? "cross-polar: " : "") + threeLevels(levels, "dB"));
  all(".probe", row).forEach((mark) => place(mark, 100 * x, -100 * y));
  all(".level", row).forEach((node, beam) => (node.textContent = `${figure(levels[beam])} dB`));
}

function probeLevels(graph, { angles, curves }, off) {
  const i = nearest(angles, off), limit = maskLimit(angles[i]), levels = curves.map((curve) => curve[i]);
  const more = (HANDS > 1 ? `; cross-polar ${figure(levels[3])}` : "") + (limit < Infinity ? `; mask ${figure(limit)}` : "");
  tell(`${figure(angles[i], 1)}° off the beam`, threeLevels(levels, data.levels.unit) + more);
  place(graph.querySelector(".probe"), toPixel(data.levels.across, angles[i]));
}

/** Call `move` with a step to the right and upwards for each arrow key. */
function listenToKeys(svg, move) {
  svg.addEventListener("focus", () => svg.matches(":focus-visible") && move(0, 0));
  svg.addEventListener("keydown", (event) => {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    move(...ARROWS[event.key].map((sign) => sign * (event.shiftKey ? 10 : 1)));
  });
}

/** `at` gives the reading for a place in a drawing, or null; `moved` gives the one a step from the last held. */
function listenToProbe(svg, at, moved) {
  const hold = (held) => read({ held, passing: null });
  svg.addEventListener("pointermove", (event) => event.pointerType === "touch" || read({ passing: at(within(svg, event)) }));
  svg.addEventListener("pointerleave", () => read({ passing: null }));
  svg.addEventListener("click", (event) => hold(at(within(svg, event))));
  listenToKeys(svg, (right, up) => hold(moved(right, up, readings.held?.place)));
}

/** `view` gives the pattern and the hand that a row of discs shows. */
function listenToDiscs(row, view) {
  const step = Math.min(0.01, 0.1 / APERTURE);
  const reading = (place) => Object.assign(() => probeDiscs(row, ...view(), place), { place, fixed: "step" in row.dataset });
  const at = ({ x, y }) => (Math.hypot(x, y) > 103 ? null : reading(fromDisc(x / 100, -y / 100)));
  const moved = (right, up, from) => {
    const [u, v] = Array.isArray(from) ? from : view()[0].target;
    return reading(fromDisc(u + step * right, v + step * up));
  };
  for (const svg of all("svg", row)) listenToProbe(svg, at, moved);
}

/** `levels` gives the curves that the graph shows. */
function listenToLevels(graph, levels) {
  const { across } = data.levels;
  const reading = (place) => Object.assign(() => probeLevels(graph, levels(), place), { place });
  const moved = (right, _, from) => reading(clamp((Number.isFinite(from) ? from : 0) + right / 2, 0, across.high));
  listenToProbe(graph.querySelector("svg"), ({ x }) => reading(fromPixel(across, x)), moved);
}

addEventListener("keydown", ({ key }) => key === "Escape" && read({ held: null, passing: null }));
