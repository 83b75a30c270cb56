// The list of videos, with each one's progress.

import { clamp, fill, find, make, meter, plural, write } from "./dom.js";
import { countReviewed, visit } from "./navigation.js";
import { onRedraw, state } from "./state.js";

const ROW_PIXELS = 42;
const SPARE_ROWS = 50;
const search = find("#search");
const scroller = find("#videos").parentElement;

export function matchingVideos() {
  const wanted = search.value.trim().toLowerCase();
  return state.listing.videos.filter(({ key }) => key.toLowerCase().includes(wanted));
}

function videoRow(video, showsSplit) {
  const { key, frames, accepted = 0, edited = 0, proposed = 0, error, pending } = video;
  const reviewed = countReviewed(video);
  const progress = pending ? "…" : error ? "damaged" : reviewed === frames ? "✓" : `${Math.floor((100 * reviewed) / frames)}%`;
  const title = error ?? (pending ? key : `${key}: ${reviewed} of ${frames} reviewed`);
  return make(
    "button",
    { title, ariaCurrent: key === state.video?.key, onclick: () => visit(key) },
    make("span", {}, video.name, showsSplit && make("span", { className: "dim" }, ` ${video.split ?? ""}`)),
    make("span", { className: "dim" }, progress),
    meter(["a", accepted / frames], ["e", edited / frames], ["p", proposed / frames]),
  );
}

/** Only the rows in and near the view exist, since thousands of them would slow every repaint of the page. */
function paintVideos() {
  const { videos } = state.listing;
  const matching = matchingVideos();
  const severalSplits = new Set(videos.map(({ split }) => split)).size > 1;
  const list = find("#videos");
  list.style.height = `${matching.length * ROW_PIXELS}px`;
  const inView = Math.floor(Math.min(scroller.scrollTop / ROW_PIXELS, matching.length) / SPARE_ROWS) * SPARE_ROWS;
  const first = Math.max(inView - SPARE_ROWS, 0);
  const shown = matching.slice(first, inView + 2 * SPARE_ROWS + Math.ceil(screen.height / ROW_PIXELS));
  list.style.paddingTop = `${first * ROW_PIXELS}px`;
  fill("#videos", shown.map((video) => videoRow(video, severalSplits)), videos.length ? "No video matches." : "Loading…");
}

function scrollToVideo() {
  const row = matchingVideos().findIndex(({ key }) => key === state.video?.key);
  if (row >= 0) scroller.scrollTop = clamp(scroller.scrollTop, (row + 1) * ROW_PIXELS - scroller.clientHeight, row * ROW_PIXELS);
}

function paintTotal() {
  const { videos } = state.listing;
  const sum = (count) => videos.reduce((total, video) => total + count(video), 0);
  const pending = videos.filter((video) => video.pending).length;
  const total = `${sum(countReviewed).toLocaleString("en")} of ${plural(sum(({ frames }) => frames), "frame")} reviewed`;
  write("#total", pending ? `Reading ${plural(pending, "more video")}…` : total);
}

scroller.style.setProperty("--row", `${ROW_PIXELS}px`);
scroller.onscroll = paintVideos;
onRedraw(paintVideos, () => [state.listing, state.video, search.value]);
onRedraw(scrollToVideo, () => [state.video, state.listing.videos.length]);
onRedraw(paintTotal, () => [state.listing]);
