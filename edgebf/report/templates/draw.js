// Draws a pattern on three discs, and on the graph of level against the angle off the beam.
const SHADES = 256;
const PALETTE = (() => {
  const pen = new OffscreenCanvas(SHADES, 1).getContext("2d"), ramp = pen.createLinearGradient(0, 0, SHADES, 0);
  data.colours.forEach((colour, i) => ramp.addColorStop(i / (data.colours.length - 1), colour));
  pen.fillStyle = ramp;
  pen.fillRect(0, 0, SHADES, 1);
  return new Uint32Array(pen.getImageData(0, 0, SHADES, 1).data.buffer);
})();

/** One hand of a pattern, with its highest sidelobe or grating lobe marked. */
function drawDiscs(row, pattern, hand, grating = false) {
  all(".disc", row).forEach((disc, beam) => {
    const canvas = disc.querySelector("canvas"), image = new ImageData(PICTURE_SIZE, PICTURE_SIZE);
    const pixels = new Uint32Array(image.data.buffer), powers = pattern.pictures[3 * hand + beam], peak = pattern.peaks[beam];
    for (let i = 0; i < pixels.length; i++) {
      pixels[i] = PALETTE[(clamp(1 - decibels(powers[i] / peak) / data.deepest_db, 0, 1) * (SHADES - 1)) | 0];
    }
    canvas.width = canvas.height = PICTURE_SIZE;
    canvas.getContext("2d").putImageData(image, 0, 0);
    const mark = (node, [u, v]) => place(node, pattern.muted ? NaN : 100 * u, -100 * v);
    mark(disc.querySelector(".aim"), pattern.target);
    const lobe = pattern.lobe(beam, grating);
    mark(disc.querySelector(".lobe"), lobe);
    disc.querySelector(".lobe").classList.toggle("elsewhere", lobe[2] !== hand);
    all(".null", disc).forEach((node, n) => mark(node, pattern.nulls[n]));
  });
}

/** The mask at an angle off the beam: none inside its first corner, and level after its last. */
function maskLimit(off) {
  const { angles_deg: angles, limits_db: limits } = data.levels.mask;
  if (!(off >= angles[0])) return Infinity;
  if (off >= angles.at(-1)) return limits.at(-1);
  const i = below(angles, off);
  const along = (scale) =>
    limits[i] + ((limits[i + 1] - limits[i]) * (scale(off) - scale(angles[i]))) / (scale(angles[i + 1]) - scale(angles[i]));
  return Math.min(along(Number), angles[i] > 0 ? along(Math.log) : Infinity); // the stricter line holds
}

/** Draw the level graph and mark where the tracked beam is closest to the mask. Returns the curves. */
function drawLevels(graph, pattern) {
  const { across, up } = data.levels, { angles, curves } = pattern.highestOffBeam();
  const point = (i, beam) => [toPixel(across, angles[i]), toPixel(up, curves[beam][i])];
  [...BEAMS, "cross"].slice(0, curves.length).forEach((name, beam) => {
    const points = angles.map((_, i) => point(i, beam).map((pixel) => pixel.toFixed(2)).join(" "));
    graph.querySelector(`.line.${name}`).setAttribute("d", points.length ? `M${points.join("L")}` : "");
  });
  const margins = angles.map((off, i) => maskLimit(off) - curves[0][i]), least = Math.min(...margins);
  const closest = Number.isFinite(least) ? margins.indexOf(least) : -1;
  place(graph.querySelector(".worst"), ...point(closest, 0));
  const stated = data.tracked.mask_margin_db?.[pattern.moment];
  graph.querySelector(".least").textContent =
    closest < 0 ? "" : `Margin at this moment: ${figure(stated)} dB, ${figure(angles[closest], 1)}° off the beam`;
  return { angles, curves };
}
