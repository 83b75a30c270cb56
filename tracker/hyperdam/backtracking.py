"""Tracking backward from a re-detection, to recover frames in which the target was already in view."""

from collections.abc import Callable

from hotc_modal import masks
from tracker.hyperdam.guide import SpectralGuide
from tracker.hyperdam.steps import Step
from tracker.sam.branch import Branch
from tracker.sam.frames import FrameStream
from tracker.sam.operations import Adopt, Given
from tracker.sam.requests import Program


def close_gap(
    steps: list[Step], found: int, guide: SpectralGuide, stream_of: Callable[[range], FrameStream]
) -> Program[None]:
    """Replace the hidden steps before `found`, as far back as SAM follows something that the spectra confirm."""
    start = next(index for index in range(found, 0, -1) if not steps[index - 1].is_hidden)
    branch = Branch()
    with stream_of(range(found, start - 1, -1)) as stream:
        frame = yield from stream.next()
        yield from branch.commit(
            frame.features, (yield from Adopt(frame.features, Given(masks.decode(steps[found].mask))))
        )
        for index in range(found - 1, start - 1, -1):
            frame = yield from stream.next()
            prediction = yield from branch.step(frame.features)
            if not guide.confirms(frame, prediction.mask):
                return
            steps[index] = Step(prediction.box, prediction.box, masks.encode(prediction.mask), prediction.score, False)
