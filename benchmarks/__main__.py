"""Runs the named benchmarks, or all of them, one at a time."""

import sys
from importlib import import_module

from benchmarks.common import WORK

NAMES = ["cancellation", "unseen", "wide_search", "value", "intervals", "logs", "scale"]

WORK.mkdir(parents=True, exist_ok=True)
for name in sys.argv[1:] or NAMES:
    import_module(f"benchmarks.{name}").main()
