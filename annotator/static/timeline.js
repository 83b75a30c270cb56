// The strip under the frame: doubt as bars, status as colour, notes, the range and the playhead.

import { clamp, colour, find, surface } from "./dom.js";
import { goTo } from "./navigation.js";
import { onRedraw, redraw, state } from "./state.js";

const [BARS, STRIP, RULER] = [34, 12, 50]; // the bars' height, the strip's, and where the ruler starts
const canvas = find("#timeline");
const layer = document.createElement("canvas"); // what does not move with the playhead
let drag = null;

function paintFrames() {
  const { video } = state;
  const { context, width } = surface(canvas);
  if (!video) return;
  const columns = Math.min(video.frames, Math.floor(width));
  const [step, gap] = [width / columns, width / columns > 6 ? 1 : 0];
  context.fillStyle = colour("ground");
  context.fillRect(0, 0, width, BARS + STRIP);
  for (let column = 0; column < columns; column++) {
    // Where frames share a column, the one that most needs attention shows.
    const [from, to] = [column, column + 1].map((edge) => Math.floor((edge * video.frames) / columns));
    const status = [..."-pea"].find((letter) => video.statuses.slice(from, to).includes(letter));
    const doubt = Math.max(...video.doubts.slice(from, to));
    const left = Math.round(column * step);
    const span = Math.round((column + 1) * step) - left - gap;
    context.fillStyle = colour(status === "-" ? "raised" : status);
    context.fillRect(left, BARS, span, STRIP);
    context.fillStyle = colour(doubt >= state.session.doubtful ? "d" : "line");
    context.fillRect(left, BARS - 1, span, -doubt * (BARS - 4));
  }
  context.fillStyle = colour("text");
  for (const frame of video.noted) context.fillRect(((frame + 0.5) * width) / video.frames - 2, BARS + 4, 4, 4);
  const interval = [1, 5, 10, 25, 50, 100, 250, 500, 1000, 5000].find((frames) => (frames * width) / video.frames > 60);
  context.fillStyle = colour("dim");
  for (let frame = 0; frame < video.frames; frame += interval ?? 25000) {
    const x = Math.floor(((frame + 0.5) * width) / video.frames);
    context.fillRect(x, RULER - 3, 1, 6);
    if (x < width - 32) context.fillText(frame, x + 3, RULER + 10);
  }
  Object.assign(layer, { width: canvas.width, height: canvas.height }).getContext("2d").drawImage(canvas, 0, 0);
}

function paintPlayhead() {
  const { video, range, frame } = state;
  const { context, width, height } = surface(canvas);
  if (!video) return;
  context.drawImage(layer, 0, 0, width, height);
  const step = width / video.frames;
  if (range) {
    const box = [range[0] * step + 0.5, 0.5, (range[1] + 1 - range[0]) * step - 1, BARS + STRIP];
    Object.assign(context, { fillStyle: "#fff2", strokeStyle: "#fffa" });
    context.fillRect(...box);
    context.strokeRect(...box);
  }
  context.fillStyle = "#fff";
  context.fillRect((frame + 0.5) * step - 1, 0, 2, RULER);
  context.fillRect((frame + 0.5) * step - 4, 0, 8, 4);
}

function frameAt(event) {
  const { left, width } = canvas.getBoundingClientRect();
  return clamp(Math.floor(((event.clientX - left) / width) * state.video.frames), 0, state.video.frames - 1);
}

function scrub(event) {
  if (!drag) return;
  const frame = frameAt(event);
  if (drag.selects) redraw({ range: [Math.min(drag.from, frame), Math.max(drag.from, frame)] });
  else goTo(frame);
}

canvas.addEventListener("pointerdown", (event) => {
  if (!state.video) return;
  canvas.setPointerCapture(event.pointerId);
  drag = { from: frameAt(event), selects: event.shiftKey };
  scrub(event);
});
canvas.addEventListener("pointermove", scrub);
canvas.addEventListener("lostpointercapture", () => (drag = null));

const look = () => [state.video, state.video?.revision, innerWidth, devicePixelRatio];
onRedraw(paintFrames, look);
onRedraw(paintPlayhead, () => [...look(), state.frame, state.range]);
