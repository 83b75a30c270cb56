// What was done to the frame that the playhead rests on.

import { post } from "./api.js";
import { fill, make } from "./dom.js";
import { onRedraw, redraw, state } from "./state.js";

const SETTLE_MS = 200; // how long the playhead rests before the frame counts as looked at
const DEEDS = {
  propose: "Proposed", import: "Imported", propagate: "Propagated", accept: "Accepted", reopen: "Reopened",
  click: "Clicked", box: "Boxed", brush: "Brushed", erase: "Erased", hide: "Marked hidden", tidy: "Cut to one piece",
};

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

onRedraw(look, () => [state.video, state.video?.revision, state.video?.job?.running, state.frame, state.playing, state.tool, state.model.state]);
onRedraw(paintHistory, () => [state.history]);
