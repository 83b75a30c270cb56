// What the page knows. Change it, call `redraw`, and every part paints itself before the next screen refresh.

export const state = {
  session: null,
  model: { state: "loading", detail: "the model is still loading" },
  listing: { videos: [], queue: [] },
  video: null, // the open video's description, with the latest changes from the server merged in
  frame: 0, // the frame asked for
  shown: null, // { frame, bitmap } on screen, which lags behind `frame` while a picture loads
  direction: 1,
  playing: false,
  fps: 30,
  range: null, // [first, last]
  watched: new Set(), // frames that have been on screen with their present mask
  ridesJob: false, // whether the playhead moves with the propagation
  tool: "smart",
  brushSize: 8,
  view: "colour",
  band: 0,
  three: [0, 0, 0],
  overlay: "fill", // or "outline", or "none"
  boxes: true,
  follows: false, // whether the view stays centred on the target
  cursor: null, // [x, y] in frame pixels
  gesture: null, // the stroke or box being dragged
  clicks: [], // [x, y, adds] on this frame
  unsaved: [], // requests that the server has not yet acknowledged, oldest first
  failure: null, // why the oldest of them could not be saved
  offline: false,
  queueAll: false,
  history: [],
};

const painters = [];
let scheduled = false;

/** Run `paint` on each redraw, or with `inputs` only when one of the values that it returns has changed. */
export function onRedraw(paint, inputs) {
  let last = [];
  painters.push(() => {
    const now = inputs?.();
    if (now?.every((value, index) => index in last && value === last[index])) return;
    last = now;
    paint();
  });
}

export function paintNow() {
  scheduled = false;
  for (const paint of painters) paint();
}

export function redraw(changes = {}) {
  Object.assign(state, changes);
  if (scheduled) return;
  scheduled = true;
  requestAnimationFrame(() => scheduled && paintNow());
}

export const isReviewed = (frame) => "ae".includes(state.video.statuses[frame]);

export const isFinished = () => !/[p-]/.test(state.video.statuses);

export const isPropagating = () => state.video?.job?.running && state.video.job.reviewer === state.session.reviewer;

/** Whether the frame on screen is the one asked for. Nothing is edited or accepted otherwise. */
export const isSettled = () => state.shown?.frame === state.frame;
