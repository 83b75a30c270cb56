// Starts the page. Each part registers its own painter as it is imported, the frame first.

import "./stage.js";
import "./timeline.js";
import "./spectrum.js";
import "./status.js";
import "./queue.js";
import "./history.js";
import "./controls.js";
import { get } from "./api.js";
import { complain, write } from "./dom.js";
import { isUnfinished, openVideo, visit } from "./navigation.js";
import { redraw, state } from "./state.js";
import { refreshListing, schedulePoll } from "./sync.js";

function place() {
  const given = new URLSearchParams(location.hash.slice(1));
  return [given.get("video"), /^\d+$/.test(given.get("frame")) ? Number(given.get("frame")) : undefined];
}

async function start() {
  const session = await get("session");
  write("#project", session.project);
  write("#reviewer", session.reviewer);
  redraw({ session });
  if (place()[0]) await openVideo(...place());
  let first;
  do {
    redraw({ listing: await get("videos") });
    first = state.listing.videos.find(isUnfinished) ?? state.listing.videos[0];
  } while (first.pending && !state.video);
  if (!state.video) await openVideo(first.key);
}

addEventListener("hashchange", () => place()[0] && visit(...place()));
await start().catch(complain);
schedulePoll(0);
refreshListing(state.listing.complete ? 2000 : 0);
