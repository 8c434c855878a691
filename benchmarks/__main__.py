"""Every speed figure in the docs: `python -m benchmarks [NAME ...]`, on an idle machine."""

import importlib
import sys
from pathlib import Path

from .measure import show

NAMES = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)

if __name__ == "__main__":
    if strays := set(sys.argv[1:]) - set(NAMES):
        raise SystemExit(f"Unknown benchmark {strays.pop()!r}. Choose from: {', '.join(NAMES)}.")
    for name in sys.argv[1:] or NAMES:
        print(f"\n# {name}", flush=True)
        show(importlib.import_module(f".bench_{name}", __package__).run())
