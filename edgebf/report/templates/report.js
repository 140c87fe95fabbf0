// Keeps the page on one moment of the pass, which the address remembers.
const slider = byId("slider"), live = byId("discs"), levelGraph = byId("mask");
const shown = { moment: 0, metric: "", hand: 0, pattern: null, levels: null };
const PURITY = ["xpd_db", "axial_ratio_db", "polarisation_loss_db"];

const timeAt = (moment) => new Date(Math.round(data.start_ms + 1000 * data.seconds[moment])).toISOString();
const patternAt = (step) => new Pattern(nearest(data.patterns.steps, step));

function placeOnSky(mark, azimuth, elevation) {
  const radius = elevation >= -1 ? (90 - elevation) / 0.9 : NaN;
  place(mark, radius * Math.sin(azimuth / DEGREES), -radius * Math.cos(azimuth / DEGREES));
}

let frame = 0;
function show(moment, metric = shown.metric, hand = shown.hand) {
  moment = clamp(moment, 0, data.steps.length - 1);
  Object.assign(shown, { moment, hand, metric: Object.hasOwn(data.metrics, metric) ? metric : shown.metric });
  const contact = data.contacts[moment], { label, unit } = data.metrics[shown.metric];
  const value = (run, name) => figure(run[name][moment]);
  const before = contact > 0 && data.handovers[contact - 1] === data.steps[moment] ? contact - 1 : -1;
  slider.value = moment;
  slider.setAttribute("aria-valuetext", timeAt(moment));
  byId("time").textContent = timeAt(moment);
  byId("serving").textContent =
    contact < 0 ? "No satellite: muted" : `${data.satellites[contact]}, ${figure(data.tracked.elevation_deg[moment], 1)}° up`;
  if (before >= 0) byId("serving").append(`, just handed over from ${data.satellites[before]}`);
  const open = shown.metric in data.open ? `, open loop ${value(data.open, shown.metric)}` : "";
  byId("metric").textContent = `${label} ${value(data.tracked, shown.metric)} ${unit}${open}`;
  for (const node of all("[data-value]")) node.textContent = value(data.tracked, node.dataset.value);
  for (const node of all(".graphs .cursor")) place(node, toPixel(data.time, data.seconds[moment]));
  all("#tracks path").forEach((track, index) => {
    track.classList.toggle("now", index === contact);
    track.classList.toggle("before", index === before);
  });
  all("[name=hand]").forEach((choice, index) => (choice.checked = index === hand));
  placeOnSky(byId("satellite"), data.tracked.azimuth_deg[moment], contact < 0 ? NaN : data.tracked.elevation_deg[moment]);
  frame ||= requestAnimationFrame(showPattern); // a large array's pattern is slower than the slider
}

function showPattern() {
  cancelAnimationFrame(frame);
  frame = 0;
  if (shown.pattern?.index !== nearest(data.patterns.steps, data.steps[shown.moment])) {
    shown.pattern = patternAt(data.steps[shown.moment]);
    shown.levels = drawLevels(levelGraph, shown.pattern);
    all("#sky .null").forEach((mark, n) => placeOnSky(mark, ...lookAngles(shown.pattern.nulls[n])));
  }
  const grating = shown.metric === "grating_lobe_db", held = shown.pattern.moment;
  drawDiscs(live, shown.pattern, shown.hand, grating);
  byId("lobe").textContent = grating ? "Highest grating lobe" : "Highest sidelobe";
  byId("nearest").textContent = held === shown.moment ? "" : `These patterns are the nearest that the page holds, at ${timeAt(held)}.`;
  for (const kind in readings) if (readings[kind]?.fixed) readings[kind] = null; // it was of another moment
  read();
}

/** Go to a step for the sake of a metric, in the hand that holds its cause. */
function visit(step, metric) {
  show(nearest(data.steps, step), metric, +(HANDS > 1 && PURITY.includes(metric)));
  showPattern();
  const lobe = ["sidelobe_db", "grating_lobe_db"].indexOf(metric);
  if (lobe >= 0 && shown.pattern.lobe(0, lobe)[2] === 1) show(shown.moment, metric, 1);
}

// Browsers limit how often the address may change, so it waits for the end of a drag or a key's repeats.
function remember() {
  const address = `#${new URLSearchParams({ step: data.steps[shown.moment], metric: shown.metric, hand: shown.hand })}`;
  if (location.hash !== address) history.replaceState(null, "", address);
}

function recall() {
  const kept = new URLSearchParams(location.hash.slice(1)), step = Number.parseInt(kept.get("step"));
  if (step >= 0) show(nearest(data.steps, step), kept.get("metric"), +(HANDS > 1 && kept.get("hand") === "1"));
  return step >= 0;
}

function sortRows(heading) {
  const body = heading.closest("table").tBodies[0], first = heading.dataset.order ?? "descending";
  const order = heading.ariaSort === first ? (first === "ascending" ? "descending" : "ascending") : first;
  const sign = order === "ascending" ? 1 : -1;
  const key = ({ cells }) => {
    const cell = cells[heading.cellIndex], link = cell.querySelector("a");
    const value = link ? +link.dataset.step : Number.parseFloat(cell.textContent.replace("\u2212", "-").replaceAll(",", ""));
    return Number.isNaN(value) ? Number.MAX_VALUE : sign * value;
  };
  for (const other of heading.parentNode.cells) other.ariaSort = other === heading ? order : null;
  body.append(...[...body.rows].sort((a, b) => key(a) - key(b)));
}

slider.addEventListener("input", () => show(+slider.value));
all("[name=hand]").forEach((choice, hand) => choice.addEventListener("change", () => show(shown.moment, shown.metric, hand)));
for (const svg of all(".graphs svg")) {
  const point = (event) => show(nearest(data.seconds, fromPixel(data.time, within(svg, event).x)), svg.dataset.metric);
  // A finger that moves is scrolling, so only its tap counts.
  const drag = (event) => event.pointerType !== "touch" && event.buttons === 1 && point(event);
  svg.addEventListener("pointerdown", drag);
  svg.addEventListener("pointermove", drag);
  svg.addEventListener("click", point);
  listenToKeys(svg, (right, up) => show(shown.moment + right + up, svg.dataset.metric));
}
document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-step][data-metric]"), sorter = event.target.closest("th button");
  if (sorter) sortRows(sorter.parentNode);
  if (!link) return;
  event.preventDefault();
  visit(+link.dataset.step, link.dataset.metric);
  if (link.matches("a")) byId("pattern").scrollIntoView();
});
for (const type of ["click", "change", "keyup", "pointerup"]) document.addEventListener(type, remember);
addEventListener("hashchange", recall);
listenToDiscs(live, () => [shown.pattern, shown.hand]);
listenToLevels(levelGraph, () => shown.levels);

// Figures that stay on one step are drawn once the page is up, or when it is printed.
const waiting = all("div[data-step], figure[data-step]");
function drawNext() {
  const node = waiting.shift(), pattern = patternAt(+node.dataset.step), hand = +(node.dataset.hand ?? 0);
  if (node.matches("figure")) return drawLevels(node, pattern);
  drawDiscs(node, pattern, hand);
  listenToDiscs(node, () => [pattern, hand]);
}
const drawLater = () => setTimeout(() => waiting.length && (drawNext(), drawLater()), 30);
addEventListener("beforeprint", () => {
  while (waiting.length) drawNext();
});

byId("coarse").hidden = !COARSE && !data.element.coarse;
shown.metric = data.opening[1];
if (!recall()) visit(...data.opening);
showPattern();
drawLater();
