"""What a study tells its user: findings, and the error for a mistake that the user can mend."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

# The findings that change what the user should do, most pressing first.
PRESSING = [
    *("TOO_GOOD", "EXPLORATORY", "NO_BETTER_THAN_BASELINE", "GUARDRAIL", "DOMINANT_COLUMN", "FEW_EVENTS", "LEAK"),
    *("SUSPECT_TIMING", "PARTIAL_COVERAGE", "ANONYMOUS_CUSTOMER", "OPEN_OUTCOMES", "REPEATED_ROWS", "REPEATED_IDS"),
    *("STRAY_DATES", "STRAY_CELLS", "UNREADABLE_VALUES", "LINES_SKIPPED", "SCORED_NOT_LATER", "OUTSIDE_WHERE"),
    *("SHORT_HISTORY", "STALE_LOG", "NO_SEASON", "UNKNOWN_PRODUCTS", "DRIFT", "UNSEEN_LEVELS"),
]


@dataclass(frozen=True)
class Finding:
    """Something that was seen, what was done about it and what the user can do."""

    code: str
    column: str | None
    message: str

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class UserError(ValueError):
    """A mistake in the user's file or parameters, shown as a short message."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback."""
        return [str(self)]


class UnpublishedError(Exception):
    """Results are finished, but are not where they were meant to go."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else the first few.

    >>> suggest("traget", ["target", "seed"])
    "Did you mean 'target'?"
    """
    by_key = {option.casefold(): option for option in valid}
    if nearest := get_close_matches(name.casefold(), by_key, n=1):
        return f"Did you mean {by_key[nearest[0]]!r}?"
    return f"Choose from {listing(map(repr, by_key.values()), most=12)}."


def listing(items: Iterable[object], most: int = 6) -> str:
    """Items as they are listed in a sentence.

    >>> listing("abc"), listing("abcd", most=2), listing("")
    ('a, b and c', 'a, b and 2 more', 'none')
    """
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most} more"]
    if len(words) < 2:
        return words[0] if words else "none"
    return f"{', '.join(words[:-1])} and {words[-1]}"
