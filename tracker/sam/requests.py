"""Tracking logic is written as programs: generators that yield requests and are sent the answers.

A program reads top to bottom, as if it had the network to itself. The engine runs many at once and batches them.
"""

from collections.abc import Generator, Hashable, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar

from tracker.sam.model import SamModel

Answer = TypeVar("Answer")
Program = Generator[Sequence["Request[Any]"], list[Any], Answer]


class Request(Generic[Answer]):
    """Work for the device. One with a `features` attribute is served once, however many programs make it."""

    # The engine serves the least patient kind first, so that programs meet at the costly ones and share a batch.
    patience: ClassVar[int] = 0

    @property
    def batch_key(self) -> Hashable:
        """Requests with equal keys are served together."""
        return type(self).__qualname__

    @classmethod
    def serve(cls, model: SamModel, requests: Sequence[Self]) -> list[Answer]:
        """Answer a batch."""
        raise NotImplementedError

    def __iter__(self) -> Program[Answer]:
        """Let a program write `answer = yield from request`."""
        (answer,) = yield [self]
        return answer


def together(*programs: Program[Answer]) -> Program[list[Answer]]:
    """Run programs side by side, so that their requests share batches, and give their results in order."""
    results: dict[int, Answer] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(programs)))
    while True:
        asked = {}
        for index, reply in replies.items():
            try:
                asked[index] = programs[index].send(reply)
            except StopIteration as end:
                results[index] = end.value
        if not asked:
            return [results[index] for index in range(len(programs))]
        answers = iter((yield [request for requests in asked.values() for request in requests]))
        replies = {index: [next(answers) for _ in requests] for index, requests in asked.items()}
