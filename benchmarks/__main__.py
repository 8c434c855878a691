"""Every speed figure in the docs: `python -m benchmarks [NAME ...]`, on an idle machine."""

import importlib
import subprocess
import sys
from pathlib import Path

from .measure import show

NAMES = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)

if __name__ == "__main__":
    if strays := set(sys.argv[1:]) - set(NAMES):
        raise SystemExit(f"Unknown benchmark {strays.pop()!r}. Choose from: {', '.join(NAMES)}.")
    names = sys.argv[1:] or NAMES
    if len(names) == 1:
        print(f"\n# {names[0]}", flush=True)
        show(importlib.import_module(f".bench_{names[0]}", __package__).run())
    else:
        # A child's peak memory starts at its parent's, so no benchmark may follow another.
        runs = [subprocess.run([sys.executable, "-m", __package__, name]) for name in names]
        raise SystemExit(any(run.returncode for run in runs))
