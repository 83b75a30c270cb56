// Moving between videos and frames, and playback.

import { get } from "./api.js";
import { clamp, complain, toast } from "./dom.js";
import { isAnswered, refreshPictures } from "./pictures.js";
import { isReviewed, paintNow, redraw, state } from "./state.js";

let opening = 0;

/** Open a video at `frame`, or else at its first unreviewed one. */
export async function openVideo(key, frame) {
  const ticket = ++opening;
  const answer = await get("video", { video: key }).catch(complain);
  if (!answer || ticket !== opening) return;
  const video = { ...answer.video, ...answer.changes };
  const sameBands = video.bands === state.video?.bands;
  const top = Math.max(video.bands - 1, 0);
  if (!sameBands) redraw({ band: top >> 1, three: [top, top >> 1, 0] });
  if (!video.bands || (state.view === "likeness" && !video.target.length)) state.view = "colour";
  redraw({ video, model: video.model, shown: null, range: null, clicks: [], gesture: null, watched: new Set() });
  goTo(frame ?? Math.max(0, video.statuses.search(/[p-]/)));
  state.direction = 1;
}

export function visit(key, frame) {
  if (key === state.video?.key) goTo(frame ?? state.frame);
  else openVideo(key, frame);
}

/** Move the playhead for playback or a propagation. */
export function moveTo(index) {
  const frame = clamp(Math.round(index), 0, state.video.frames - 1);
  if (frame !== state.frame) redraw({ direction: Math.sign(frame - state.frame), clicks: [], gesture: null });
  redraw({ frame });
  refreshPictures();
}

/** Move the playhead for the reviewer, which stops whatever else was moving it. */
export function goTo(index) {
  pause();
  moveTo(index);
}

export const pause = () => redraw({ playing: false, ridesJob: false });

export function stepVideo(by) {
  const { videos } = state.listing;
  const next = videos[videos.findIndex(({ key }) => key === state.video?.key) + by];
  if (next) openVideo(next.key);
}

export const countReviewed = ({ accepted = 0, edited = 0 }) => accepted + edited;
export const isUnfinished = (video) => video.pending || countReviewed(video) < video.frames;

export function nextUnfinishedVideo() {
  const { videos } = state.listing;
  const here = videos.findIndex(({ key }) => key === state.video.key);
  const next = [...videos.slice(here + 1), ...videos.slice(0, here)].find(isUnfinished);
  if (next) openVideo(next.key);
  else toast("Every video is reviewed. Export is at the top right.");
}

export function nextUnreviewed() {
  const { frames } = state.video;
  for (let offset = 1; offset <= frames; offset++) {
    if (!isReviewed((state.frame + offset) % frames)) return goTo((state.frame + offset) % frames);
  }
  toast("Every frame of this video is reviewed.");
}

export const currentQueue = () => (state.queueAll ? state.listing.queue : (state.video?.queue ?? []));
export const isHere = ({ key, first, last }) =>
  (key ?? state.video?.key) === state.video?.key && first <= state.frame && state.frame <= last;
export const visitStretch = ({ key, frame }) => visit(key ?? state.video.key, frame);

export function nextDoubtful(by) {
  const queue = currentQueue();
  if (!queue.length) return toast("Nothing is doubtful.");
  const here = queue.findIndex((stretch) => isHere(stretch) && stretch.frame === state.frame);
  visitStretch(queue.at(here < 0 ? 0 : (here + by) % queue.length));
}

let playback = 0;

/** Play the range, or to the end. It waits for a late picture, because a reviewer must see every frame. */
export function togglePlay() {
  if (state.playing) return pause();
  const [first, last] = state.range ?? [0, state.video.frames - 1];
  goTo(state.frame >= last || state.frame < first ? first : state.frame);
  redraw({ playing: true, direction: 1 });
  refreshPictures();
  const ticket = ++playback;
  let due = performance.now() + 1000 / state.fps;
  requestAnimationFrame(function tick(now) {
    if (!state.playing || ticket !== playback) return;
    if (state.frame >= last) return pause();
    const interval = 1000 / state.fps;
    if (now >= due - 4 && isAnswered(state.frame + 1)) {
      due = Math.max(due + interval, now - interval);
      moveTo(state.frame + 1);
      paintNow();
    }
    requestAnimationFrame(tick);
  });
}

/** Give the unreviewed frames that the reviewer has watched without a gap up to this one, as [first, last]. */
export function watchedRange() {
  let first = state.frame + 1;
  while (state.watched.has(first - 1)) first--;
  while (first <= state.frame && state.video.statuses[first] !== "p") first++;
  return first <= state.frame ? [first, state.frame] : null;
}
