// What the pointer does on the frame: click, box, brush, eraser, pan and zoom.

import { find, toast } from "./dom.js";
import { sweep, toRuns } from "./masks.js";
import { goTo } from "./navigation.js";
import { redraw, state } from "./state.js";
import { submit } from "./sync.js";
import { panBy, placement, toFrame, zoomBy } from "./viewport.js";

const DRAG_PIXELS = 6; // on screen; a shorter drag is a click by an unsteady hand
const MAX_CLICKS = 12;
const canvas = find("#canvas");
let panFrom = null;

export const isInside = ([x, y]) => x >= 0 && y >= 0 && x < state.video.width && y < state.video.height;

/** Tell whether the model can be used, and if not, say why. */
export function needModel() {
  if (state.model.state !== "ready") toast(`${state.model.detail}. The brush (B) works without it.`, state.model.state === "off");
  return state.model.state === "ready";
}

/** Small brushes stick to pixel centres, so that a dab always marks the pixel under the cursor. */
function pointOf(event) {
  const point = toFrame(event);
  return state.tool !== "smart" && state.brushSize < 4 ? point.map((value) => Math.floor(value) + 0.5) : point;
}

canvas.addEventListener("pointerdown", (event) => {
  if (!state.shown || state.gesture) return;
  canvas.setPointerCapture(event.pointerId);
  if (event.button === 1 || event.shiftKey) {
    panFrom = event;
    return event.preventDefault();
  }
  goTo(state.shown.frame);
  const [from, primary] = [pointOf(event), event.button === 0 && !event.ctrlKey];
  if (state.tool === "smart") return redraw({ gesture: { from, primary } });
  const pixels = new Uint8Array(state.video.width * state.video.height);
  sweep(pixels, state.video, from, from, state.brushSize);
  const kind = (state.tool === "brush") === primary ? "brush" : "erase";
  redraw({ gesture: { from, pixels, kind, seen: state.video.revision } });
});

canvas.addEventListener("pointermove", (event) => {
  if (!state.shown) return;
  const { gesture } = state;
  if (panFrom) {
    panBy(event.clientX - panFrom.clientX, event.clientY - panFrom.clientY);
    panFrom = event;
  } else if (gesture?.pixels) {
    for (const point of [...(event.getCoalescedEvents?.() ?? []), event].map(pointOf)) {
      sweep(gesture.pixels, state.video, gesture.from, point, state.brushSize);
      gesture.from = point;
    }
  } else if (gesture?.primary) {
    const [[x0, y0], [x1, y1]] = [gesture.from, pointOf(event)];
    const box = [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
    gesture.box = Math.min(box[2], box[3]) * placement().scale >= DRAG_PIXELS ? box : null;
  }
  redraw({ cursor: pointOf(event) });
});

canvas.addEventListener("pointerup", () => {
  const { gesture, frame } = state;
  panFrom = null;
  redraw({ gesture: null });
  if (gesture?.pixels) {
    state.clicks = [];
    submit({ kind: gesture.kind, frame, runs: toRuns(gesture.pixels), seen: gesture.seen });
  } else if (gesture?.box && needModel()) {
    state.clicks = [];
    submit({ kind: "box", frame, box: gesture.box });
  } else if (gesture && isInside(gesture.from) && needModel()) {
    state.clicks = [...state.clicks, [...gesture.from, gesture.primary]].slice(-MAX_CLICKS);
    submit({ kind: "click", frame, clicks: state.clicks });
  }
});

canvas.addEventListener("pointercancel", () => redraw({ gesture: (panFrom = null) }));
canvas.addEventListener("pointerleave", () => redraw({ cursor: null }));
canvas.addEventListener("contextmenu", (event) => event.preventDefault());
canvas.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    // A pinch on a touchpad arrives as small steps with Ctrl held.
    if (state.shown) zoomBy(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), toFrame(event));
  },
  { passive: false },
);
