"""What a run says at its end, on the screen and in `summary.json`."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tracker.runs.folder import SUBMISSION_FILE, Run
from tracker.scoring.matching import listed


@dataclass
class Summary:
    """The state of the videos that a run was asked for."""

    frames: dict[str, int] = field(default_factory=dict)  # of each finished video
    failed: dict[str, str] = field(default_factory=dict)  # each failed video's message
    already_finished: int = 0
    notes: list[str] = field(default_factory=list)  # the tracker's
    video_notes: dict[str, list[str]] = field(default_factory=dict)  # the videos that each note is about
    has_submission: bool = False
    submission: str = ""  # how it was checked, or why there is none

    def gather(self, run: Run, names: Iterable[str]) -> None:
        """Count the frames and collect the notes of these finished tracks."""
        noted = defaultdict(list)
        for name in names:
            record = run.record(name)
            self.frames[name] = len(record["scores"])
            for note in record["notes"]:
                noted[note].append(name)
        self.notes, self.video_notes = run.header()["notes"], dict(noted)

    def lines(self, folder: Path) -> list[str]:
        """Give the summary as text."""
        total, earlier = len(self.frames) + len(self.failed), self.already_finished
        lines = [
            f"Finished {len(self.frames)} of {total} video{'s' * (total != 1)} ({sum(self.frames.values())} frames) "
            f"in {folder}{f', {earlier} of them in an earlier run' if earlier else ''}."
        ]
        if self.failed:
            lines.append(f"Failed: {listed(self.failed)}. Fix the cause and run the same command again.")
        lines += [f"Note: {note}" for note in self.notes]
        for note, names in self.video_notes.items():
            lines.append(f"Note on {'every video' if len(names) == total > 1 else listed(names)}: {note}")
        if self.submission:
            subject = f"Wrote {folder / SUBMISSION_FILE}" if self.has_submission else f"No {SUBMISSION_FILE}"
            lines.append(f"{subject}: {self.submission}.")
        return lines
