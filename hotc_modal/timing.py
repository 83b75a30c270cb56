"""What `hotc-modal bench` is made of. A suite is a function from a `Setup` to the `Row`s that `race` gives."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median


@dataclass(frozen=True)
class Setup:
    """What the user asked for. A suite reads the fields that concern it."""

    scratch: Path  # An empty folder, removed afterwards.
    quick: bool = False  # The smallest inputs that run every case. Their figures mean little.
    rounds: int = 3
    cpu_time: bool = False  # Count this process's CPU seconds, which other programs disturb less than the wall clock.
    data: Path | None = None  # Videos to use in place of simulated ones.
    model: str | None = None
    resolution: int | None = None
    device: str = "auto"
    dtype: str = "auto"
    only: tuple[str, ...] = ()  # If not empty, the words that pick cases.

    def clock(self) -> float:
        """Give the time in seconds."""
        return time.process_time() if self.cpu_time else time.perf_counter()

    def wants(self, case: str) -> bool:
        """Tell whether a case was asked for."""
        return not self.only or any(word in case for word in self.only)


@dataclass(frozen=True)
class Row:
    """One contender's result in one case."""

    case: str
    contender: str
    seconds: float  # For each unit, the median over the rounds.
    unit: str
    speedup: float | None = None  # Over the case's first contender: the median of the rounds' own ratios.
    first_call_seconds: float | None = None  # The untimed call that warms up and compiles.
    compile_seconds: float | None = None  # The part of that which went on compiling, if it is known.
    peak_bytes: int | None = None
    note: str = ""  # Such as whether the data is simulated and the weights random.


def race(
    setup: Setup,
    case: str,
    contenders: Mapping[str, Callable[[], object]],
    units: float = 1,
    unit: str = "call",
    note: str = "",
) -> list[Row]:
    """Time calls that each do the same `units` of work, the first being the peer. Each waits for its own device.

    They take turns, so that a change in the machine's load falls on all of them.
    """
    if not setup.wants(case):
        return []

    def timed(call: Callable[[], object]) -> float:
        started = setup.clock()
        call()
        return max(setup.clock() - started, 1e-9)

    first, *rounds = ([timed(call) for call in contenders.values()] for _ in range(1 + setup.rounds))
    return [
        Row(
            case,
            name,
            median(times[index] for times in rounds) / units,
            unit,
            median(times[0] / times[index] for times in rounds) if len(contenders) > 1 else None,
            first[index],
            note=note,
        )
        for index, name in enumerate(contenders)
    ]
