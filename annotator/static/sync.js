// Sends the reviewer's changes one at a time, in order, and fetches everyone else's.

import { get, post } from "./api.js";
import { complain, plural, toast } from "./dom.js";
import { goTo, moveTo, openVideo } from "./navigation.js";
import { refreshPictures } from "./pictures.js";
import { isPropagating, redraw, state } from "./state.js";

const IDLE_POLL_MS = 1500;
const JOB_POLL_MS = 120;
const LISTING_MS = 10000;
const tab = crypto.getRandomValues(new Uint32Array(2)).join("-");

let sending = false;
let answers = 0;
let pollTimer, listingTimer;

/** Queue an edit of the open video as the reviewer sees it now. */
export const submit = (change) => enqueue("edit", {}, { tab, seen: state.video.revision, ...change });

export function enqueue(route, query, change) {
  const aim = isRewind(change) ? aimOf(change.kind) : undefined;
  state.unsaved.push({ video: state.video, route, query, change, aim });
  redraw();
  if (!state.failure) flush();
}

const isRewind = (change) => change?.kind === "undo" || change?.kind === "redo";

/** Give the request that an undo or a redo is meant for, if it is not yet known whether that will leave a step. */
function aimOf(kind) {
  const [done, undone] = [isPropagating() ? [{ route: "propagate", applied: true }] : [], []];
  for (const item of state.unsaved.filter(({ video }) => video === state.video)) {
    const asked = item.change?.kind ?? item.route;
    if (isRewind(item.change)) {
      const [from, to] = asked === "undo" ? [done, undone] : [undone, done];
      if (from.at(-1) === item.aim) from.pop();
      to.push(item.aim);
    } else if (asked !== "note" && asked !== "cancel") {
      done.push(item);
      undone.length = 0;
    }
  }
  return (kind === "undo" ? done : undone).at(-1);
}

const leftStep = ({ route, applied }, video) => applied && (route !== "propagate" || video.job?.done > 0);

export async function flush() {
  if (sending) return;
  sending = true;
  redraw({ failure: null });
  while (state.unsaved.length && !state.failure) {
    try {
      await send(state.unsaved[0]);
      state.unsaved.shift();
    } catch (error) {
      if (error.status >= 400 && error.status < 500 && error.status !== 401) refuse(error);
      else state.failure = error.message;
    }
    answers++;
    redraw();
  }
  sending = false;
  schedulePoll(JOB_POLL_MS);
}

export const discard = () => redraw({ unsaved: [], failure: null, clicks: [] });

function refuse(error) {
  const { video, change } = state.unsaved.shift();
  // What was asked for next would accept, or propagate, the uncorrected mask.
  const acceptsIt = ({ video: { key }, change: next }) =>
    key === video.key && next?.kind === "accept" && next.first <= change?.frame && change.frame <= next.last;
  const goesBack = state.unsaved.some(acceptsIt) || (error.status === 409 && change.first === change.last);
  state.unsaved = state.unsaved.filter((item) => item.route !== "propagate" && !acceptsIt(item));
  state.clicks = error.status === 409 ? [] : state.clicks.filter((click) => click !== change?.clicks?.at(-1));
  toast(change ? `Not saved: ${error.message}` : error.message, true);
  if (goesBack && video === state.video) goTo(change.frame ?? change.first ?? state.frame);
}

async function send(item) {
  const { video, route, query, change, aim } = item;
  if (isRewind(change)) {
    // What it was meant for changed nothing, and the step before that one must stay.
    if (aim && !leftStep(aim, video)) return;
    // The step is chosen once, so that trying again after a lost answer cannot undo a second one.
    change.step ??= video[change.kind]?.id;
    if (!change.step) return toast(`Nothing to ${change.kind}.`);
    change.label ??= `${change.kind === "undo" ? "Undone" : "Redone"}: ${video[change.kind].action}`;
  }
  const answer = await post(route, { video: video.key, since: video.revision, ...query }, change);
  item.applied = !answer.idle;
  if (route === "propagate") video.job = { running: true }; // so that one which is already over is still reported
  merge(video, answer.changes);
  if (answer.message ?? change?.label) toast(answer.message ?? change.label);
  if (video === state.video && Number.isInteger(answer.frame)) goTo(answer.frame);
}

function merge(video, { model, entries, ...changes }) {
  const wasRunning = video.job?.running;
  Object.assign(video, changes);
  if (entries) {
    for (const [frame, entry] of Object.entries(entries)) {
      if (video === state.video && entry.counts !== video.entries[frame]?.counts && video.statuses[frame] === "p") {
        state.watched.delete(Number(frame));
      }
      video.entries[frame] = entry;
    }
    for (const frame in video.entries) if (video.statuses[frame] === "-") delete video.entries[frame];
    refreshListing(300);
  }
  if (entries || wasRunning || video.job?.running || state.offline || model.state !== state.model.state) {
    redraw({ model, offline: false });
  }
  if (video !== state.video) return;
  if (entries) refreshPictures();
  const { job } = video;
  if (state.ridesJob && wasRunning && job) moveTo(job.frame);
  if (wasRunning && job && !job.running) {
    state.ridesJob = false;
    if (job.error) toast(`Propagation stopped after ${plural(job.done, "frame")}: ${job.error}`, true);
    else toast(`Propagated ${plural(job.done, "frame")}${job.done < job.total ? ` of ${job.total}` : ""}.`);
  }
}

export function schedulePoll(delay) {
  clearTimeout(pollTimer);
  pollTimer = setTimeout(poll, delay);
}

async function poll() {
  const [{ video }, before] = [state, answers];
  if (video && !sending) {
    const changes = await get("changes", { video: video.key, since: video.revision }).catch(() => null);
    const overtaken = sending || answers !== before;
    if (!changes) redraw({ offline: true });
    else if (!overtaken && changes.revision < video.revision) await openVideo(video.key, state.frame); // another project
    else if (!overtaken) merge(video, changes);
  }
  schedulePoll(state.video?.job?.running && !state.offline ? JOB_POLL_MS : IDLE_POLL_MS);
}

let listingDue = Infinity;

export function refreshListing(delay) {
  if (performance.now() + delay >= listingDue) return;
  listingDue = performance.now() + delay;
  clearTimeout(listingTimer);
  listingTimer = setTimeout(async () => {
    const listing = await get("videos").catch((error) => void (error.status && complain(error)));
    if (listing) redraw({ listing });
    listingDue = Infinity;
    const lags = listing?.videos.find(({ key }) => key === state.video?.key)?.revision < state.video?.revision;
    refreshListing(listing?.complete === false ? 100 : lags ? 500 : LISTING_MS);
  }, delay);
}

addEventListener("beforeunload", (event) => state.unsaved.some(({ change }) => change) && event.preventDefault());
