"""Deciding which video a file name means. Names may vary in known ways; a near miss is never accepted."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from hotc_modal.errors import DataError
from hotc_modal.names import split_name

_DECORATION = r"gt|groundtruth(?:_rect)?|001|results?|pred(?:ictions?)?|rect|boxes"
_NAMES_IN_A_MESSAGE = 5


def match_names(names: Sequence[str], labels: Sequence[str], source: str, tracker: str = "") -> dict[str, int]:
    """Give, for each video name that has one, the position of its label. No label serves two videos.

    Exact spellings pair off first. Then letter case is ignored, then endings such as `_001` and the `tracker`'s name,
    and last a sensor prefix that only one side has.
    """
    own = re.escape(fold(tracker))
    decoration = re.compile(rf"[-_. ](?:{_DECORATION})$" + (rf"|^{own}[-_. ]|[-_. ]{own}$" if own else ""))
    plain = [decoration.sub("", fold(label)) for label in labels]
    folded = [fold(label) for label in labels]
    rounds: list[tuple[list[str], Callable[[str], str]]] = [(list(labels), str), (folded, fold), (plain, fold)]
    for spellings in (folded, plain):
        # A prefix is dropped from one side only, so that nir-car never stands in for vis-car.
        rounds.append((spellings, lambda name: split_name(fold(name))[1]))
        rounds.append(([split_name(spelling)[1] for spelling in spellings], fold))

    found: dict[str, int] = {}
    for spellings, key in rounds:
        taken = set(found.values())
        offers, claims = defaultdict(list), defaultdict(list)
        for position, spelling in enumerate(spellings):
            if position not in taken:
                offers[spelling].append(position)
        for name in names:
            if name not in found and key(name) in offers:
                claims[key(name)].append(name)
        for spelling, claimants in claims.items():
            if len(claimants) > 1 or len(offers[spelling]) > 1:
                raise DataError(
                    f"{source}: cannot tell how {listed([labels[position] for position in offers[spelling]])} and the "
                    f"videos {listed(claimants)} pair up; give each video once, by its full name"
                )
            found[claimants[0]] = offers[spelling][0]
    return found


def listed(names: Collection[str]) -> str:
    """Name the first few, and count the rest."""
    shown = ", ".join(list(names)[:_NAMES_IN_A_MESSAGE])
    return f"{shown} and {len(names) - _NAMES_IN_A_MESSAGE} more" if len(names) > _NAMES_IN_A_MESSAGE else shown


def fold(name: str) -> str:
    """Give a spelling that ignores letter case and how accents are stored, which differs on macOS."""
    return unicodedata.normalize("NFC", name).casefold()
