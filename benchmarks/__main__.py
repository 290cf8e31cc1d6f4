"""Runs the named benchmarks, or all of them, one at a time."""

import sys
from importlib import import_module

from benchmarks.common import WORK

NAMES = ["scoring", "logs", "scale", "cancellation", "value", "intervals", "unseen", "wide_search"]

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from {', '.join(NAMES)}.")
WORK.mkdir(parents=True, exist_ok=True)
for name in sys.argv[1:] or NAMES:
    import_module(f"benchmarks.{name}").main()
