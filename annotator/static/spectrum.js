// Plots the spectrum under the cursor against the target's.

import { address, request } from "./api.js";
import { colour, find, surface } from "./dom.js";
import { onRedraw, redraw, state } from "./state.js";
import { isInside } from "./tools.js";

let sample = { url: null, values: [] };
let busy = false;
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** Keep one request in flight, always for the pixel that the cursor is on by then. */
async function fetchSample() {
  const { video, shown, cursor } = state;
  if (busy || !video?.bands || !shown || state.playing) return;
  const [x, y] = (cursor ?? [-1, -1]).map(Math.floor);
  const url = isInside([x, y]) ? address("spectrum", { video: video.key, frame: shown.frame, x, y }) : null;
  if (url === sample.url) return;
  busy = true;
  sample = { url, x, y, values: url ? await request(url).then((answer) => answer.json(), () => []) : [] };
  busy = false;
  redraw();
}

function paint() {
  const { video } = state;
  find("#spectra").hidden = !video?.bands;
  if (!video?.bands) return;
  const { context, width, height } = surface(find("#spectrum"));
  // Each curve is divided by its mean: the material decides the shape, and the light only the height.
  const curves = [video.target, sample.values].map((values) => values.map((value) => value / (mean(values) || 1)));
  const [low, top] = [Math.min(1, ...curves.flat()) - 0.05, Math.max(1, ...curves.flat()) + 0.05];
  const floor = height - 16;
  const xOf = (band) => 4 + (band * (width - 8)) / (video.bands - 1);
  context.fillStyle = colour("ground");
  context.fillRect(0, 0, width, floor);
  context.fillStyle = colour("line");
  for (const band of { band: [state.band], three: state.three }[state.view] ?? []) context.fillRect(xOf(band) - 2, 0, 4, floor);
  for (const [values, name] of [[curves[0], "mask"], [curves[1], "text"]]) {
    context.beginPath();
    values.forEach((value, band) => context.lineTo(xOf(band), (floor * (top - value)) / (top - low)));
    Object.assign(context, { strokeStyle: colour(name), lineWidth: 1.5, lineJoin: "round" }).stroke();
  }
  const labels = [
    ["left", 0, "band 0"],
    ["center", width / 2, sample.values.length ? `x ${sample.x}, y ${sample.y}, mean ${Math.round(mean(sample.values))}` : "point at the frame"],
    ["right", width, video.bands - 1],
  ];
  context.fillStyle = colour("dim");
  for (const [textAlign, x, text] of labels) Object.assign(context, { textAlign }).fillText(text, x, height - 3);
}

onRedraw(fetchSample);
onRedraw(paint, () => [sample, state.video?.target, state.view, state.band, state.three]);
