// The queue of doubtful stretches.

import { fill, make, meter, write } from "./dom.js";
import { currentQueue, isHere, visitStretch } from "./navigation.js";
import { onRedraw, state } from "./state.js";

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

onRedraw(paintQueue, () => [currentQueue(), currentQueue().findIndex(isHere)]);
