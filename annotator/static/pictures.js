// Decoded frames, fetched ahead of the playhead so that a step never waits for the network.

import { address, request } from "./api.js";
import { clamp, complain } from "./dom.js";
import { redraw, state } from "./state.js";

const MEMORY_BYTES = 400e6;
const PARALLEL = 4; // of the browser's six connections, which leaves room for edits
const RETRY_MS = 3000;

const bitmaps = new Map(); // address -> ImageBitmap, least recently wanted first
const loading = new Set();
const failed = new Map(); // address -> error

function addressOf(frame) {
  const { video, view } = state;
  const options = { band: { bands: state.band }, three: { bands: state.three }, likeness: { like: video.target } };
  return address("picture", { video: video.key, frame, ...options[view] });
}

/** Whether the server has answered for a frame, with its picture or with why there is none. */
export const isAnswered = (frame) => bitmaps.has(addressOf(frame)) || failed.has(addressOf(frame));

/** Show the current frame if its picture is here, and fetch what will be needed next. */
export function refreshPictures() {
  const { video, frame, direction } = state;
  if (!video) return;
  const current = addressOf(frame);
  const bitmap = bitmaps.get(current);
  if (bitmap && bitmap !== state.shown?.bitmap) redraw({ shown: { frame, bitmap } });
  if (failed.has(current)) {
    complain(failed.get(current));
    redraw({ shown: null, playing: false });
  }

  const capacity = clamp(Math.floor(MEMORY_BYTES / (4 * video.width * video.height)), 12, 400);
  const ahead = Array.from({ length: Math.min(30, capacity - 8) }, (_, index) => index + 3);
  const frames = [0, 1, -1, 2, ...ahead, -2, -3].map((offset) => frame + direction * offset);
  for (const url of frames.filter((index) => index >= 0 && index < video.frames).map(addressOf)) {
    const kept = bitmaps.get(url);
    if (kept) bitmaps.delete(url) && bitmaps.set(url, kept);
    else if (!loading.has(url) && !failed.has(url) && loading.size < PARALLEL + (url === current)) load(url);
  }
  for (const [url, old] of bitmaps) {
    if (bitmaps.size <= capacity) break;
    if (old !== state.shown?.bitmap) bitmaps.delete(url) && old.close();
  }
}

async function load(url) {
  loading.add(url);
  try {
    bitmaps.set(url, await createImageBitmap(await (await request(url)).blob()));
  } catch (error) {
    failed.set(url, error);
    setTimeout(() => failed.delete(url) && refreshPictures(), RETRY_MS);
  }
  loading.delete(url);
  refreshPictures();
}
