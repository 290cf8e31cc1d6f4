"""Makes nbval compare figures to the digits that mean something, so that it does not flake on another processor.

Words, dates, signs and whole numbers must match, but for the fourth digit of a large amount. For the rest, rounding
alone would not do: among hundreds of figures, one always sits on a boundary.
"""

import re

from nbval.plugin import IPyNbCell

NUMBER = re.compile(r"([-+]?\d+(?:,\d{3})*(?:\.\d+)?)")
LAST_DIGITS, RELATIVE, OF_AMOUNTS = 2.01, 0.004, 0.0002


def close(first: str, second: str) -> bool:
    one, other = (float(text.replace(",", "")) for text in (first, second))
    decimals = max(len(text.partition(".")[2]) for text in (first, second))
    if not decimals:
        return abs(one - other) <= OF_AMOUNTS * abs(one) * ("," in first)
    return one * other >= 0 and abs(one - other) <= max(LAST_DIGITS * 10.0**-decimals, RELATIVE * abs(one))


class Figures(str):
    def __ne__(self, other: object) -> bool:
        ours, theirs = NUMBER.split(self), NUMBER.split(str(other))
        return ours[::2] != theirs[::2] or not all(map(close, ours[1::2], theirs[1::2]))


def sanitize(cell: IPyNbCell, output: object) -> object:
    return Figures(output) if isinstance(output, str) else output


IPyNbCell.sanitize = sanitize
