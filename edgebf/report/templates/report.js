// Keeps the page on one moment of the pass, and answers the mouse, touch and keys.
const byId = (id) => document.getElementById(id);
const slider = byId("slider"), live = byId("discs"), levelGraph = byId("mask");
const shown = { moment: 0, metric: "", pattern: null, levels: null, probe: null };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };

const timeAt = (moment) => new Date(Math.round(data.start_ms + 1000 * data.seconds[moment])).toISOString();
const patternAt = (step) => new Pattern(nearest(data.patterns.steps, step));
const threeLevels = (levels, unit) =>
  ["tracked", "open loop", "ideal"].map((name, beam) => `${name} ${figure(levels[beam])}`).join(", ") + ` ${unit}`;

/** Azimuth and elevation in degrees of a direction in the array's frame. */
function lookAngles(direction) {
  const [east, north, up] = data.to_station.map((row) => dot(row, direction));
  return [(Math.atan2(east, north) * DEGREES + 360) % 360, Math.asin(clamp(up, -1, 1)) * DEGREES];
}

function placeOnSky(mark, azimuth, elevation) {
  const radius = elevation >= -1 ? (90 - elevation) / 0.9 : NaN;
  place(mark, radius * Math.sin(azimuth / DEGREES), -radius * Math.cos(azimuth / DEGREES));
}

let frame = 0;
function show(moment, metric = shown.metric) {
  moment = clamp(moment, 0, data.steps.length - 1);
  Object.assign(shown, { moment, metric: metric in data.metrics ? metric : shown.metric });
  const contact = data.contacts[moment], { label, unit } = data.metrics[shown.metric];
  const value = (run, name) => figure(run[name][moment]);
  slider.value = moment;
  slider.setAttribute("aria-valuetext", timeAt(moment));
  byId("time").textContent = timeAt(moment);
  byId("serving").textContent =
    contact < 0 ? "No satellite: muted" : `${data.satellites[contact]}, ${figure(data.tracked.elevation_deg[moment], 1)}° up`;
  const open = shown.metric in data.open ? `, open loop ${value(data.open, shown.metric)}` : "";
  byId("metric").textContent = `${label} ${value(data.tracked, shown.metric)} ${unit}${open}`;
  for (const node of all("[data-value]")) node.textContent = value(data.tracked, node.dataset.value);
  for (const node of all(".graphs .cursor")) place(node, toPixel(data.time, data.seconds[moment]));
  all("#tracks path").forEach((track, index) => track.classList.toggle("now", index === contact));
  placeOnSky(byId("satellite"), data.tracked.azimuth_deg[moment], contact < 0 ? NaN : data.tracked.elevation_deg[moment]);
  frame ||= requestAnimationFrame(showPattern); // a large array's pattern is slower than the slider
}

function showPattern() {
  cancelAnimationFrame(frame);
  frame = 0;
  if (shown.pattern?.index !== nearest(data.patterns.steps, data.steps[shown.moment])) {
    shown.pattern = patternAt(data.steps[shown.moment]);
    drawDiscs(live, shown.pattern);
    shown.levels = drawLevels(levelGraph, shown.pattern);
    all("#sky .null").forEach((mark, n) => placeOnSky(mark, ...lookAngles(shown.pattern.nulls[n])));
    shown.probe?.();
  }
  const held = shown.pattern.moment;
  byId("nearest").textContent = held === shown.moment ? "" : `These patterns are the nearest that the page holds, at ${timeAt(held)}.`;
}

function probeDiscs(row, pattern, u, v) {
  const direction = fromDisc(u, v), levels = pattern.levels(direction), [x, y, z] = direction;
  const theta = Math.acos(z) * DEGREES, phi = (Math.atan2(y, x) * DEGREES + 360) % 360;
  const where = [`u ${figure(x, 3)}, v ${figure(y, 3)}`, `θ ${figure(theta, 1)}°, φ ${figure(phi, 1)}°`];
  if (data.to_station) where.push(lookAngles(direction).map((at, i) => `${i ? "el" : "az"} ${figure(at, 1)}°`).join(", "));
  where.push(`${figure(pattern.offBeam(direction) * DEGREES, 1)}° off the beam`);
  tell(where.join("; "), threeLevels(levels, "dB"));
  all(".probe", row).forEach((mark) => place(mark, 100 * x, -100 * y));
  all(".level", row).forEach((node, beam) => (node.textContent = `${figure(levels[beam])} dB`));
}

function probeLevels(off) {
  const { angles, curves } = shown.levels, i = nearest(angles, off), limit = maskLimit(angles[i]);
  const mask = limit < Infinity ? `; mask ${figure(limit)}` : "";
  tell(`${figure(angles[i], 1)}° off the beam`, threeLevels(curves.map((curve) => curve[i]), data.levels.unit) + mask);
  place(levelGraph.querySelector(".probe"), toPixel(data.levels.across, angles[i]));
}

function tell(direction, levels) {
  for (const mark of all(".probe")) place(mark, NaN);
  for (const node of all(".level")) node.textContent = "";
  byId("direction").textContent = direction;
  byId("levels").textContent = levels;
}

/** Call `point` with a place in a drawing for the pointer, and `move` with a step for the arrow keys. */
function listen(svg, point, move, hover = true) {
  svg.addEventListener("pointerdown", (event) => point(within(svg, event)));
  svg.addEventListener("pointermove", (event) => (hover || event.buttons) && point(within(svg, event)));
  svg.addEventListener("focus", () => svg.matches(":focus-visible") && move(0, 0));
  svg.addEventListener("keydown", (event) => {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    move(...ARROWS[event.key].map((sign) => sign * (event.shiftKey ? 10 : 1)));
  });
}

function listenToDiscs(row, pattern) {
  let at = null;
  const probe = (u, v) => {
    at = fromDisc(u, v);
    const again = () => probeDiscs(row, pattern(), at[0], at[1]);
    shown.probe = row === live ? again : null;
    again();
  };
  const step = Math.min(0.01, 0.1 / APERTURE);
  const move = (right, up) => probe(...(at ?? pattern().target).map((part, i) => part + step * [right, up][i]));
  for (const svg of all("svg", row)) listen(svg, ({ x, y }) => probe(x / 100, -y / 100), move);
}

slider.addEventListener("input", () => show(+slider.value));
document.addEventListener("click", ({ target }) => {
  const link = target.closest("[data-step][data-metric]");
  if (link) show(nearest(data.steps, +link.dataset.step), link.dataset.metric);
});
for (const svg of all(".graphs svg")) {
  const point = ({ x }) => show(nearest(data.seconds, fromPixel(data.time, x)), svg.dataset.metric);
  listen(svg, point, (right, up) => show(shown.moment + right + up, svg.dataset.metric), false);
}
listenToDiscs(live, () => shown.pattern);
let offBeam = 0;
const probeAngle = (off) => {
  offBeam = clamp(off, 0, data.levels.across.high);
  (shown.probe = () => probeLevels(offBeam))();
};
listen(levelGraph.querySelector("svg"), ({ x }) => probeAngle(fromPixel(data.levels.across, x)), (right) => probeAngle(offBeam + right / 2));

// Figures that stay on one step are drawn once the page is up, or when it is printed.
const waiting = all("div[data-step], figure[data-step]");
function drawNext() {
  const node = waiting.shift(), pattern = patternAt(+node.dataset.step);
  if (node.matches("figure")) return drawLevels(node, pattern);
  drawDiscs(node, pattern);
  listenToDiscs(node, () => pattern);
}
const drawLater = () => setTimeout(() => waiting.length && (drawNext(), drawLater()), 30);
addEventListener("beforeprint", () => {
  while (waiting.length) drawNext();
});

byId("coarse").hidden = !COARSE && !data.element.coarse;
all(".probe").forEach((mark) => place(mark, NaN));
show(nearest(data.steps, data.opening[0]), data.opening[1]);
showPattern();
drawLater();
