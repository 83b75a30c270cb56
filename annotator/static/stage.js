// Paints the frame with its mask, its boxes and whatever the pointer is doing.

import { colour, find, surface } from "./dom.js";
import { shapeOf, stamp, toRuns, unpack } from "./masks.js";
import { onRedraw, redraw, state } from "./state.js";
import { centreOn, placement } from "./viewport.js";

const canvas = find("#canvas");
let saved = {}; // the last saved mask that was drawn, and its shape
let centred; // the picture that the view last followed the target on

/** Give the shape of the mask on screen, with the strokes that are not saved yet. */
export function shownShape() {
  const { video, shown, gesture } = state;
  const entry = video.entries[shown.frame];
  const changes = state.unsaved.filter((item) => item.video === video && item.change?.frame === shown.frame);
  const strokes = changes.map(({ change }) => change).filter(({ runs }) => runs);
  if (gesture?.pixels) strokes.push({ kind: gesture.kind, runs: toRuns(gesture.pixels) });
  if (strokes.length) {
    const pixels = stamp(new Uint8Array(video.width * video.height), unpack(entry?.counts ?? ""), 1);
    for (const { kind, runs } of strokes) stamp(pixels, runs, Number(kind === "brush"));
    return shapeOf(toRuns(pixels), video.height);
  }
  if (!saved.shape || saved.entry !== entry) saved = { entry, shape: shapeOf(unpack(entry?.counts ?? ""), video.height) };
  return saved.shape;
}

export function officialBox() {
  const { video, shown } = state;
  return video.amodalBoxes[shown.frame] ?? video.entries[shown.frame]?.amodalBox ?? (shown.frame ? null : video.initBox);
}

function paint() {
  const { context } = surface(canvas);
  const { video, shown, gesture, cursor } = state;
  if (!shown) return void delete canvas.dataset.frame;
  const shape = shownShape();
  const target = shape.box ?? officialBox();
  // Only a new picture moves the view: it must not slide away under the brush.
  if (state.follows && target && centred !== shown) centreOn([target[0] + target[2] / 2, target[1] + target[3] / 2]);
  centred = shown;

  const { scale, left, top } = placement();
  context.translate(left, top);
  context.scale(scale, scale);
  context.imageSmoothingEnabled = scale < 3;
  context.drawImage(shown.bitmap, 0, 0);
  const stroke = (path, style, width, dash = []) => {
    Object.assign(context, { strokeStyle: style, lineWidth: width / scale });
    context.setLineDash(dash.map((length) => length / scale));
    context.stroke(path);
  };

  // The similarity view's own colours run through magenta, and a fill would falsify them.
  const ink = state.view === "likeness" ? "#3ff0ff" : colour("mask");
  if (state.overlay === "fill" && state.view !== "likeness") {
    Object.assign(context, { fillStyle: ink, globalAlpha: 0.28 });
    context.fill(shape.fill);
    context.globalAlpha = 1;
  }
  if (state.overlay !== "none" || gesture) {
    // A dark edge keeps the outline visible on any colour. It is left out in playback, where it costs frames.
    if (!state.playing) stroke(shape.outline, "#0009", 3.5);
    stroke(shape.outline, ink, 1.5);
  }
  if (state.boxes && state.overlay !== "none") {
    if (shape.box) stroke(rectangle(shape.box), "#fffb", 1);
    if (officialBox()) {
      stroke(rectangle(officialBox()), "#0008", 2.5);
      stroke(rectangle(officialBox()), colour("official"), 1.5, [6, 4]);
    }
  }

  const asked = state.unsaved.findLast((item) => item.video === video && item.change?.frame === shown.frame);
  const box = gesture?.box ?? asked?.change.box;
  if (box) stroke(rectangle(box), "#fff", 1.5, [4, 3]);
  for (const [x, y, adds] of state.clicks) {
    context.fillStyle = colour(adds ? "a" : "bad");
    context.fill(circle(x, y, 4.5 / scale));
    stroke(circle(x, y, 4.5 / scale), "#fff", 1.5);
  }
  if (cursor && state.tool !== "smart") {
    stroke(circle(...cursor, state.brushSize / 2), "#000a", 3);
    stroke(circle(...cursor, state.brushSize / 2), state.tool === "brush" ? "#fff" : colour("bad"), 1.25);
  }
  if (state.overlay !== "none") state.watched.add(shown.frame);
  canvas.dataset.frame = shown.frame;
}

function rectangle(box) {
  const path = new Path2D();
  path.rect(...box);
  return path;
}

function circle(x, y, radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

onRedraw(paint);
new ResizeObserver(() => redraw()).observe(canvas);
