// The words around the frame: the header, the badge, the hint, the sliders and the transport bar.

import { colour, find, make, plural, root, update, write } from "./dom.js";
import { watchedRange } from "./navigation.js";
import { shownShape } from "./stage.js";
import { isFinished, isPropagating, isReviewed, onRedraw, state } from "./state.js";

const STATUSES = { "-": "No mask", p: "Proposed", a: "Accepted", e: "Edited" };
const HINTS = {
  smart: "Click adds  ·  Right-click removes  ·  Drag a box to start again  ·  Scroll zooms  ·  Shift-drag pans",
  brush: "Drag paints  ·  Right-drag erases  ·  [ and ] change the size  ·  Scroll zooms  ·  Shift-drag pans",
  erase: "Drag erases  ·  Right-drag paints  ·  [ and ] change the size  ·  Scroll zooms  ·  Shift-drag pans",
};
const span = ([first, last]) => (first === last ? `frame ${first}` : `${first}–${last}`);

function lamp(selector, name, textContent, title = "") {
  update(find(selector), { textContent, title });
  update(find(selector).dataset, { state: name });
}

function paintHeader() {
  const { video, model, unsaved, failure, offline } = state;
  const name = model.name?.split(/[\\/]/).at(-1);
  lamp("#model", model.state, { loading: "Loading the model…", ready: name, off: "No model" }[model.state], model.detail ?? "");
  if (failure) lamp("#saved", "failed", "Not saved");
  else if (unsaved.length || state.gesture?.pixels) lamp("#saved", "saving", "Saving…");
  else lamp("#saved", offline ? "off" : "saved", offline ? "No connection" : "Saved");
  update(find("#failure"), { hidden: !failure });
  if (failure) write("#failure span", `${plural(unsaved.length, "change")} not saved: ${failure}.`);
  if (!video) return;
  write("#title", video.name);
  const facts = [`${video.width}×${video.height}`, video.bands && `${video.bands} bands`, video.simulated && "simulated"];
  write("#facts", facts.filter(Boolean).join(" · "));
  update(document, { title: `${video.name} · hotc-modal review` });
}

function paintBadge() {
  const { video, shown } = state;
  if (!shown) return find("#badge").replaceChildren();
  const [status, entry, doubt] = [video.statuses, video.entries, video.doubts].map((values) => values[shown.frame]);
  const { area } = shownShape();
  const doubtful = doubt >= state.session.doubtful;
  const details = [
    doubtful && state.session.cues[video.cues[shown.frame]],
    entry && (area ? `${area.toLocaleString("en")} px` : "fully hidden"),
    status === "p" && area && entry.score !== null && `score ${entry.score.toFixed(2)}`,
    entry?.reviewer && `by ${entry.reviewer}`,
    state.overlay === "none" && "mask not shown (M)",
  ];
  const badge = find("#badge");
  badge.style.setProperty("--tone", colour(doubtful ? "d" : "p-".includes(status) ? "dim" : status));
  badge.replaceChildren(make("b", {}, doubtful ? "Doubtful" : STATUSES[status]), make("span", {}, details.filter(Boolean).join(" · ")));
}

function paintSliders() {
  const slider = (label, value, properties) => {
    update(label, { hidden: value === undefined });
    update(label.querySelector("input"), { ...properties, value: `${value ?? 0}` });
    update(label.querySelector("output"), { textContent: `${value}` });
  };
  slider(find("#size"), state.tool === "smart" ? undefined : state.brushSize);
  const bands = { band: [state.band], three: state.three }[state.view] ?? [];
  root.querySelectorAll(".band").forEach((label, index) => slider(label, bands[index], { max: `${state.video?.bands - 1}` }));
  write(".band span", state.view === "three" ? "Red" : "Band");
  update(find("#scale"), { hidden: state.view !== "likeness" });
  update(find("#views"), { hidden: !state.video?.bands });
  const lacksModel = state.tool === "smart" && state.model.state !== "ready";
  write("#hint", lacksModel ? `No clicks: ${state.model.detail}. The brush (B) works now.` : HINTS[state.tool]);
}

function paintTransport() {
  const { video, frame, range } = state;
  write("#speed", `${state.fps} fps`);
  if (!video) return;
  if (document.activeElement !== find("#frame")) update(find("#frame"), { value: `${frame}`, max: `${video.frames - 1}` });
  write("#last", `/ ${video.frames - 1}`);
  const job = video.job?.running ? video.job : null;
  const mine = isPropagating();
  const propagating = job && `${mine ? "Propagating" : `${job.reviewer} is propagating`} ${job.done} of ${job.total}`;
  write("#activity", propagating || (range ? `Range ${span(range)}` : ""));
  update(find("#stop"), { hidden: !mine && !range, textContent: mine ? "Stop (Esc)" : "Clear (Esc)" });
  if (range || !isReviewed(frame)) write("#accept", `Accept ${span(range ?? [frame, frame])}`);
  else write("#accept", isFinished() ? "All done: next video" : "Next unreviewed frame");
  const watched = watchedRange();
  write("#watched", watched ? `Accept ${watched[1] + 1 - watched[0]} watched` : "Accept watched");
}

onRedraw(paintHeader);
onRedraw(paintBadge, () => [state.shown, state.video?.revision, state.overlay]);
onRedraw(paintSliders, () => [state.video, state.tool, state.brushSize, state.view, state.band, state.three, state.model.state]);
onRedraw(paintTransport);
