// The video list, the queue of doubtful frames, and the current frame's history.

import { post } from "./api.js";
import { find, make, plural, write } from "./dom.js";
import { currentQueue, isHere, visit, visitStretch } from "./navigation.js";
import { onRedraw, redraw, state } from "./state.js";

const SETTLE_MS = 200; // how long the playhead rests before the frame counts as looked at
const DEEDS = {
  propose: "Proposed", import: "Imported", propagate: "Propagated", accept: "Accepted", reopen: "Reopened",
  click: "Clicked", box: "Boxed", brush: "Brushed", erase: "Erased", hide: "Marked hidden", tidy: "Cut to one piece",
};
const search = find("#search");

const meter = (...parts) =>
  make("div", { className: "meter" }, ...parts.map(([className, share]) => make("i", { className, style: `width: ${100 * share}%` })));
const reviewed = ({ accepted = 0, edited = 0 }) => accepted + edited;

export const matchingVideos = () =>
  state.listing.videos.filter(({ key }) => key.toLowerCase().includes(search.value.trim().toLowerCase()));

/** Replace a list's rows unless they look the same, which keeps a row from vanishing under a click or the focus. */
function fill(selector, rows, whenEmpty) {
  const list = find(selector);
  const wanted = rows.length ? rows : [make("p", {}, whenEmpty)];
  while (list.children.length > wanted.length) list.lastChild.remove();
  wanted.forEach((row, index) => {
    const old = list.children[index];
    if (!old) list.append(row);
    else if (!old.isEqualNode(row)) old.replaceWith(row);
  });
}

function paintVideos() {
  const { videos } = state.listing;
  const severalSplits = new Set(videos.map(({ split }) => split)).size > 1;
  const rows = matchingVideos().map((video) => {
    const { key, frames, accepted = 0, edited = 0, proposed = 0, error } = video;
    const progress = error ? "damaged" : reviewed(video) === frames ? "✓" : `${Math.floor((100 * reviewed(video)) / frames)}%`;
    return make(
      "button",
      { title: error ?? `${key}: ${reviewed(video)} of ${frames} reviewed`, ariaCurrent: key === state.video?.key, onclick: () => visit(key) },
      make("span", {}, video.name, severalSplits && make("span", { className: "dim" }, ` ${video.split ?? ""}`)),
      make("span", { className: "dim" }, progress),
      meter(["a", accepted / frames], ["e", edited / frames], ["p", proposed / frames]),
    );
  });
  fill("#videos", rows, videos.length ? "No video matches." : "Loading…");
  const sum = (count) => videos.reduce((total, video) => total + count(video), 0);
  write("#total", `${sum(reviewed).toLocaleString("en")} of ${plural(sum(({ frames }) => frames), "frame")} reviewed`);
}

function paintQueue() {
  const rows = currentQueue().map((stretch) => {
    const { name, first, last, frame, reason, doubt } = stretch;
    return make(
      "button",
      { title: `${stretch.key ?? state.video.key}, frame ${frame}: doubt ${doubt}`, ariaCurrent: isHere(stretch), onclick: () => visitStretch(stretch) },
      make("span", {}, name && make("div", { className: "dim" }, name), reason[0].toUpperCase() + reason.slice(1)),
      make("span", { className: "dim" }, first === last ? `${first}` : `${first}–${last}`),
      meter(["d", doubt]),
    );
  });
  const unmasked = !state.queueAll && /^-+$/.test(state.video?.statuses);
  fill("#queue", rows, unmasked ? "No masks yet. Drag a box round the target and press F, or run hotc-modal propose." : "Nothing stands out.");
  write("#scope", state.queueAll ? "All videos" : "This video");
}

function paintHistory() {
  const rows = state.history.map(({ action, text, reviewer, time, undone }) => {
    const when = new Date(time).toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
    const deed = make("b", {}, text ? `“${text}”` : (DEEDS[action] ?? action));
    return make("p", { className: undone ? "undone" : "" }, deed, `${reviewer ? ` by ${reviewer}` : ""}, ${when}`);
  });
  fill("#history", rows, "");
}

let settleTimer, lookedAt;

/** Once the playhead rests: fetch the history, have the model encode the frame, and keep the place for a reload. */
function look() {
  const { video, frame } = state;
  clearTimeout(settleTimer);
  if (!video) return;
  const place = new URLSearchParams({ video: video.key, frame });
  if (lookedAt !== `${place}` && state.history.length) state.history = [];
  if (state.playing) return;
  settleTimer = setTimeout(async () => {
    window.history.replaceState(null, "", `#${place}`);
    const encode = state.model.state === "ready" && state.tool === "smart" && !video.job?.running;
    const history = await post("look", { video: video.key, frame, encode }).catch(() => []);
    if (video === state.video && frame === state.frame) redraw({ history }), (lookedAt = `${place}`);
  }, SETTLE_MS);
}

onRedraw(paintVideos, () => [state.listing, state.video, search.value]);
onRedraw(() => find("#videos [aria-current=true]")?.scrollIntoView({ block: "nearest" }), () => [state.video]);
onRedraw(paintQueue, () => [currentQueue(), currentQueue().findIndex(isHere)]);
onRedraw(look, () => [state.video, state.video?.revision, state.video?.job?.running, state.frame, state.playing, state.tool, state.model.state]);
onRedraw(paintHistory, () => [state.history]);
