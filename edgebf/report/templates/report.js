"use strict";
const moments = JSON.parse(document.getElementById("frames").textContent);
const slider = document.getElementById("slider");
const each = (selector, change) => document.querySelectorAll(selector).forEach(change);
const place = (selector, at) => each(selector, (node) => node.setAttribute("transform", `translate(${at})`));

function show() {
  const moment = moments[slider.value];
  each(".live use", (node, beam) => node.setAttribute("href", `#pattern-${slider.value}-${beam}`));
  each("[data-curve]", (node) => node.setAttribute("d", moment.curves[node.dataset.curve]));
  each("[data-value]", (node) => (node.textContent = moment.values[node.dataset.value]));
  document.getElementById("time").textContent = moment.time;
  place(".live .aim", moment.aim);
  place(".cursor", moment.cursor);
  place("#satellite", moment.sky);
}

slider.addEventListener("input", show);
each("[data-frame]", (link) =>
  link.addEventListener("click", () => {
    slider.value = link.dataset.frame;
    show();
  }),
);
show(); // a browser may restore the slider's place on reload
