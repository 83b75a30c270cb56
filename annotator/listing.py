"""Every video's progress, and the most doubtful stretches of them all."""

import heapq
import threading
import time
from collections.abc import Mapping
from itertools import chain
from operator import itemgetter
from typing import Any

from annotator.ledger import Ledger
from annotator.overview import QUEUE_LENGTH, Overview
from annotator.project import Project
from hotc_modal.errors import HotcError, describe
from loaders.video import Video

WORK_SECONDS = 0.5  # for one answer. Raising it completes a long list sooner, and shows its first frame later.


class Listing:
    """Ranks a video once for each of its revisions, and a long list a part at a time."""

    def __init__(self, project: Project, videos: Mapping[str, Video]) -> None:
        self._project, self._videos = project, videos
        self._overviews: dict[str, Overview] = {}
        self._rows = {key: _named(key, video) | {"pending": True} for key, video in videos.items()}
        self._queues: dict[str, list[dict[str, Any]]] = {}
        self._working = threading.Lock()

    def overview(self, key: str, ledger: Ledger) -> Overview:
        """Give a video's overview at the ledger's revision."""
        overview = self._overviews.get(key)
        if not overview or overview.revision != ledger.revision:
            overview = self._overviews[key] = Overview.of(ledger)
        return overview

    def refresh(self) -> dict[str, Any]:
        """Give the list and the queue. Unless they are `complete`, asking again fills in more of the `pending` rows."""
        with self._working:
            revisions = self._project.revisions()
            stale = [key for key, row in self._rows.items() if row.get("revision") != revisions.get(key, 0)]
            # Changed videos come before unread ones, so that a reviewer's own edits show at once.
            stale.sort(key=lambda key: "pending" in self._rows[key])
            deadline, complete = time.monotonic() + WORK_SECONDS, True
            for key in stale:
                self._update(key, key in revisions)
                if time.monotonic() >= deadline and key != stale[-1]:
                    complete = False
                    break
            queue = heapq.nlargest(QUEUE_LENGTH, chain.from_iterable(self._queues.values()), itemgetter("doubt"))
            return {"videos": list(self._rows.values()), "queue": queue, "complete": complete}

    def _update(self, key: str, is_stored: bool) -> None:
        video = self._videos[key]
        if is_stored:
            with self._project.read(key) as ledger:
                overview = self.overview(key, ledger)
            facts = {"frames": len(overview.statuses), "revision": overview.revision, **overview.counts()}
            self._queues[key] = [{"key": key, "name": video.name, **stretch} for stretch in overview.queue]
        else:
            facts = {"revision": 0, **_length(video)}
            self._queues[key] = []
        self._rows[key] = _named(key, video) | facts


def _named(key: str, video: Video) -> dict[str, Any]:
    return {"key": key, "name": video.name, "split": video.split}


def _length(video: Video) -> dict[str, Any]:
    try:
        return {"frames": len(video)}
    except (HotcError, OSError) as error:
        return {"frames": 0, "error": describe(error)}
