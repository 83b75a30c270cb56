// Zoom and pan. They last across frames, and start afresh with each video.

import { clamp, find } from "./dom.js";
import { redraw, state } from "./state.js";

const MAX_SCALE = 64;
const canvas = find("#canvas");
let view = {}; // { video, zoom, centre }, where zoom 1 fits the frame and the centre is in frame pixels

function current() {
  const { video } = state;
  if (view.video !== video) view = { video, zoom: 1, centre: [video.width / 2, video.height / 2] };
  return view;
}

const fitScale = () => Math.min(canvas.clientWidth / state.video.width, canvas.clientHeight / state.video.height);

/** Give the screen pixels to a frame pixel, and where the frame's corner lies on the canvas. */
export function placement() {
  const { zoom, centre } = current();
  const scale = zoom * fitScale();
  return { scale, left: canvas.clientWidth / 2 - centre[0] * scale, top: canvas.clientHeight / 2 - centre[1] * scale };
}

export function toFrame({ clientX, clientY }) {
  const [{ scale, left, top }, bounds] = [placement(), canvas.getBoundingClientRect()];
  return [(clientX - bounds.left - left) / scale, (clientY - bounds.top - top) / scale];
}

export function centreOn([x, y]) {
  current().centre = [clamp(x, 0, state.video.width), clamp(y, 0, state.video.height)];
}

export function panBy(dx, dy) {
  const [{ centre }, { scale }] = [current(), placement()];
  centreOn([centre[0] - dx / scale, centre[1] - dy / scale]);
  redraw({ follows: false });
}

/** Zoom by a factor, keeping the frame point `anchor` where it is on the screen. */
export function zoomBy(factor, anchor) {
  const { zoom, centre } = current();
  view.zoom = clamp(zoom * factor, 0.5, Math.max(1, MAX_SCALE / fitScale()));
  if (anchor) centreOn(centre.map((value, axis) => anchor[axis] + ((value - anchor[axis]) * zoom) / view.zoom));
  redraw();
}

export function zoomTo([x, y, width, height]) {
  const scale = 0.6 * Math.min(canvas.clientWidth / width, canvas.clientHeight / height, 32);
  current().zoom = Math.max(1, scale / fitScale());
  centreOn([x + width / 2, y + height / 2]);
}

export function fit() {
  view = {};
  redraw({ follows: false });
}
