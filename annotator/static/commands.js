// Everything that a key or a button can do. The buttons' tips and the help overlay are made from this table.

import { address, request } from "./api.js";
import { clamp, complain, find, make, toast } from "./dom.js";
import * as go from "./navigation.js";
import { refreshPictures } from "./pictures.js";
import { officialBox, shownShape } from "./stage.js";
import { isFinished, isPropagating, isReviewed, isSettled, redraw, state } from "./state.js";
import { discard, enqueue, flush, submit } from "./sync.js";
import { needModel } from "./tools.js";
import { fit, panBy, zoomBy, zoomTo } from "./viewport.js";

const PAN_PIXELS = 80;
const cycle = (values, value) => values[(values.indexOf(value) + 1) % values.length];
const selection = () => state.range ?? [state.frame, state.frame];
const isWaiting = (route) => state.unsaved.some((item) => item.route === route);

export function setView(changes) {
  redraw(changes);
  refreshPictures();
}

const tool = (name, keys, label) => ({ keys, label, run: () => redraw({ tool: name }), pressed: () => state.tool === name });
const view = (name, keys, label, enabled = () => state.video.bands) => ({
  keys, label, enabled, run: () => setView({ view: name }), pressed: () => state.view === name,
});
const move = (keys, label, by) => ({ keys, label, repeats: true, run: () => go.goTo(state.frame + by) });
const resize = (factor, nudge) => redraw({ brushSize: clamp(Math.round(state.brushSize * factor + nudge), 1, 80) });

function shiftBands(by) {
  const next = (band) => (band + by + state.video.bands) % state.video.bands;
  if (state.view === "three") setView({ three: state.three.map(next) });
  else if (state.video.bands) setView({ view: "band", band: state.view === "band" ? next(state.band) : state.band });
}

function editFrame(kind) {
  if (!isSettled()) return;
  go.pause();
  state.clicks = [];
  submit({ kind, frame: state.frame });
}

function accept(range) {
  if (!isSettled()) return;
  const [first, last] = range;
  const drawing = state.unsaved.some(({ change }) => change?.frame === first);
  if (first === last && state.video.statuses[first] === "-" && !drawing) {
    return toast("This frame has no mask. Click on the target, or press X if it is fully hidden.");
  }
  submit({ kind: "accept", first, last });
  state.range = null;
  go.goTo(last + 1);
}

/** On a frame that needs no verdict, the same key goes to where there is work. Holding it stops at the video's end. */
function acceptOrMoveOn(event) {
  if (state.range || !isReviewed(state.frame)) accept(selection());
  else if (!isFinished()) go.nextUnreviewed();
  else if (!event?.repeat) go.nextUnfinishedVideo();
}

function propagate(direction) {
  if (!isSettled() || !needModel()) return;
  const [first, last] = state.range ?? [0, state.video.frames - 1];
  const end = direction > 0 ? last : first;
  if ((end - state.frame) * direction <= 0) return toast(`The ${state.range ? "range" : "video"} has no frames that way.`);
  enqueue("propagate", { start: state.frame, end });
  redraw({ playing: false, ridesJob: true });
}

function stop() {
  if (isPropagating() || isWaiting("propagate")) enqueue("cancel");
}

function rewind(kind) {
  go.pause();
  stop();
  state.clicks = [];
  submit({ kind });
}

function escape() {
  if (state.gesture) redraw({ gesture: null });
  else if (isPropagating() || isWaiting("propagate")) go.pause(), stop();
  else if (state.playing) go.pause();
  else redraw({ range: null, clicks: [] });
}

function follow() {
  const box = state.shown && (shownShape().box ?? officialBox());
  if (state.follows) return fit();
  if (box) zoomTo(box);
  redraw({ follows: true });
}

async function download() {
  if (isWaiting("edit")) return toast("Some changes are not saved yet. Export once they are.", true);
  toast("Exporting the reviewed frames…");
  const answer = await request(address("export"), { method: "POST" }).catch(complain);
  if (!answer) return;
  const href = URL.createObjectURL(await answer.blob());
  make("a", { href, download: `${state.session.project.replace(/\.[^.]*$/, "")}-release.zip` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

export const GROUPS = {
  Move: {
    play: { keys: ["Space"], label: "Play or pause", run: go.togglePlay },
    next: move(["ArrowRight"], "Next frame", 1),
    back: move(["ArrowLeft"], "Previous frame", -1),
    skip: move(["Shift ArrowRight"], "Ten frames on", 10),
    skipBack: move(["Shift ArrowLeft"], "Ten frames back", -10),
    start: move(["Home"], "First frame", -Infinity),
    end: move(["End"], "Last frame", Infinity),
    speed: { keys: ["T"], label: "Playback speed", run: () => redraw({ fps: cycle([30, 15, 5, 60], state.fps) }) },
    doubtful: { keys: ["N"], label: "Next doubtful stretch", run: () => go.nextDoubtful(1) },
    doubtfulBack: { keys: ["Shift N"], label: "Previous doubtful stretch", run: () => go.nextDoubtful(-1) },
    scope: { keys: ["Q"], label: "Queue: this video or all", run: () => redraw({ queueAll: !state.queueAll }) },
    unreviewed: { keys: ["U"], label: "Next unreviewed frame", run: go.nextUnreviewed },
    nextVideo: { keys: ["PageDown"], label: "Next video", always: true, run: () => go.stepVideo(1) },
    backVideo: { keys: ["PageUp"], label: "Previous video", always: true, run: () => go.stepVideo(-1) },
    search: { keys: ["/"], label: "Find a video", always: true, run: () => find("#search").select() },
    jump: { keys: ["J"], label: "Jump to a frame", run: () => find("#frame").select() },
  },
  Review: {
    accept: { keys: ["Enter"], label: "Accept the frame or range", repeats: true, run: acceptOrMoveOn },
    acceptWatched: {
      keys: ["Shift Enter"], label: "Accept all watched up to here",
      enabled: go.watchedRange, run: () => accept(go.watchedRange()),
    },
    reopen: {
      keys: ["R"], label: "Reopen the frame or range", enabled: () => state.range || isReviewed(state.frame),
      run: () => submit({ kind: "reopen", first: selection()[0], last: selection()[1] }),
    },
    rangeIn: { keys: ["I"], label: "Start the range here", run: () => redraw({ range: [state.frame, Math.max(state.frame, state.range?.[1] ?? state.video.frames - 1)] }) },
    rangeOut: { keys: ["O"], label: "End the range here", run: () => redraw({ range: [Math.min(state.frame, state.range?.[0] ?? 0), state.frame] }) },
    escape: { keys: ["Escape"], label: "Stop, or clear the range", run: escape },
    note: { keys: ["C"], label: "Add a note", run: () => (go.pause(), find("#note").focus()) },
    retry: { keys: ["Ctrl S"], label: "Try a failed save again", always: true, run: flush },
    discard: { keys: ["Ctrl Backspace"], label: "Discard what failed to save", enabled: () => state.failure, run: discard },
    download: { keys: ["Ctrl E"], label: "Export the reviewed frames", run: download },
  },
  Correct: {
    smart: tool("smart", ["S"], "Click or drag a box with the model"),
    brush: tool("brush", ["B"], "Brush"),
    erase: tool("erase", ["E"], "Eraser"),
    smaller: { keys: ["["], label: "Smaller brush", repeats: true, run: () => resize(0.85, -0.5) },
    larger: { keys: ["]"], label: "Larger brush", repeats: true, run: () => resize(1.15, 0.5) },
    hide: { keys: ["X"], label: "Mark as fully hidden", run: () => editFrame("hide") },
    tidy: { keys: ["K"], label: "Keep only the largest piece", run: () => editFrame("tidy") },
    forward: { keys: ["F"], label: "Propagate forward", run: () => propagate(1) },
    backward: { keys: ["D"], label: "Propagate backward", run: () => propagate(-1) },
    undo: { keys: ["Ctrl Z"], label: "Undo", enabled: () => state.video.undo || state.unsaved.length || isPropagating(), run: () => rewind("undo") },
    redo: { keys: ["Ctrl Shift Z", "Ctrl Y"], label: "Redo", enabled: () => state.video.redo || state.unsaved.length, run: () => rewind("redo") },
  },
  Look: {
    colour: view("colour", ["1"], "False colour", () => true),
    band: view("band", ["2"], "One band"),
    three: view("three", ["3"], "Three bands"),
    likeness: view("likeness", ["4"], "Similarity to the target's spectrum", () => state.video.target.length && state.video.bands),
    bandUp: { keys: ["ArrowUp"], label: "Next band", repeats: true, run: () => shiftBands(1) },
    bandDown: { keys: ["ArrowDown"], label: "Previous band", repeats: true, run: () => shiftBands(-1) },
    overlay: {
      keys: ["M"], label: "Mask: filled, outline or off", pressed: () => state.overlay !== "none",
      run: () => redraw({ overlay: cycle(["fill", "outline", "none"], state.overlay) }),
    },
    boxes: { keys: ["G"], label: "Modal and amodal (dashed) boxes", pressed: () => state.boxes, run: () => redraw({ boxes: !state.boxes }) },
  },
  Zoom: {
    follow: { keys: ["Z"], label: "Zoom to the target and follow it", pressed: () => state.follows, run: follow },
    fit: { keys: ["0"], label: "Fit the frame", run: fit },
    zoomIn: { keys: ["+", "="], label: "Zoom in", repeats: true, run: () => zoomBy(1.25, state.cursor) },
    zoomOut: { keys: ["-"], label: "Zoom out", repeats: true, run: () => zoomBy(0.8, state.cursor) },
    ...Object.fromEntries(
      Object.entries({ Left: [1, 0], Right: [-1, 0], Up: [0, 1], Down: [0, -1] }).map(([side, [x, y]]) => [
        `pan${side}`,
        { keys: [`Alt Arrow${side}`], label: `Pan ${side.toLowerCase()}`, repeats: true, run: () => panBy(x * PAN_PIXELS, y * PAN_PIXELS) },
      ]),
    ),
    help: { keys: ["?"], label: "Show these keys", always: true, run: () => (find("#help").open ? find("#help").close() : find("#help").showModal()) },
  },
};

export const COMMANDS = Object.assign({}, ...Object.values(GROUPS));
export const isEnabled = (command) => Boolean(command.always || (state.video && (!command.enabled || command.enabled())));
