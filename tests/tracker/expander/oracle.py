"""A random SAM masks the whole frame, which leaves nothing to expand. This one's masks are the true visible ones.

As a script: oracle.py TREE STEP_TO_DIE_AT ARGUMENTS... runs `hotc-modal ARGUMENTS...` with it.
"""

import itertools
import os
import signal
import sys
from dataclasses import replace
from functools import partial

import hotc_modal as hm
from hotc_modal.cli import main
from tracker.expander import training
from tracker.sam.engine import Engine
from tracker.sam.loading import load_engine
from tracker.sam.operations import Encode
from tracker.sam.results import Prediction


class Oracle(Engine):
    def __init__(self, model, tree):
        super().__init__(model, 1)
        frames = [(video, index) for video in hm.open_dataset(tree) for index in range(len(video))]
        self.truth = {video.false_color(index).tobytes(): video.mask(index) for video, index in frames}
        self.encoded = 0

    def serve(self, batch):
        (request,), (answer,) = batch, super().serve(batch)
        if isinstance(request, Encode):
            self.encoded += 1
            answer.truth = self.truth[request.picture.tobytes()]
        if isinstance(answer, Prediction):
            answer = replace(answer, masks=request.features.truth[None].repeat(len(answer.masks), 0))
        return [answer]


def load_oracle(tree, model, **options):
    return Oracle(load_engine(model, **options).model, tree)


if __name__ == "__main__":
    steps, loss = itertools.count(1), training.loss

    def mortal_loss(head, batch):
        if next(steps) == int(sys.argv[2]):
            os.kill(os.getpid(), signal.SIGKILL)
        return loss(head, batch)

    training.load_engine, training.loss = partial(load_oracle, sys.argv[1]), mortal_loss
    sys.exit(main(sys.argv[3:]))
