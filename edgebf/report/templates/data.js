// The result's numbers, and small helpers that the other scripts share.
const TYPES = { int16: Int16Array, int32: Int32Array, float32: Float32Array, float64: Float64Array };
const DEGREES = 180 / Math.PI;

const data = JSON.parse(document.getElementById("data").textContent, (key, item) => {
  if (item?.base64 === undefined) return item;
  const text = atob(item.base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return Object.assign(new TYPES[item.dtype](bytes.buffer), { shape: item.shape });
});

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const unit = (a) => Array.from(a, (part) => part / Math.hypot(...a));
const angle = (a, b) => Math.atan2(Math.hypot(...cross(a, b)), dot(a, b));
const decibels = (ratio) => 10 * Math.log10(Math.max(ratio, 1e-12));

/** A number with a true minus sign, or a dash for none. */
function figure(value, decimals = 2) {
  if (!Number.isFinite(value)) return "\u2013";
  const digits = Math.abs(value) >= 1000 ? 0 : decimals;
  const text = (+value.toFixed(digits)).toFixed(digits); // twice, so that nothing reads -0.00
  return (digits ? text : text.replace(/\B(?=(\d{3})+$)/g, ",")).replace("-", "\u2212");
}

/** The index of the last of some rising values that is at most `value`, short of the very last. */
function below(values, value) {
  let [low, high] = [0, values.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (values[middle] <= value) low = middle;
    else high = middle;
  }
  return low;
}

function nearest(values, value) {
  const low = below(values, value);
  return values[low + 1] - value < value - values[low] ? low + 1 : low;
}

const toPixel = (axis, value) =>
  axis.start_px + clamp((value - axis.low) / (axis.high - axis.low), 0, 1) * (axis.end_px - axis.start_px);
const fromPixel = (axis, pixel) =>
  axis.low + clamp((pixel - axis.start_px) / (axis.end_px - axis.start_px), 0, 1) * (axis.high - axis.low);

/** Move a mark of a drawing, or hide it if there is no such place. */
function place(mark, x, y = 0) {
  const known = Number.isFinite(x + y);
  mark.style.display = known ? "" : "none";
  if (known) mark.setAttribute("transform", `translate(${x} ${y})`);
}

/** Where a pointer event is in a drawing's own coordinates. */
const within = (svg, event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
