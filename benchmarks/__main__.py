"""Run one benchmark by name, or list them. Each module has `main(arguments)`."""

import sys
from importlib import import_module
from pathlib import Path

names = sorted(
    path.stem
    for path in Path(__file__).parent.glob("[!_]*.py")
    if "\ndef main(" in path.read_text("utf-8")
)

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in [*names, "all"]:
        sys.exit(f"Name a benchmark: {', '.join(names)}, or all.")
    for name in names if sys.argv[1] == "all" else sys.argv[1:2]:
        print(f"## {name}", flush=True)
        import_module(f"benchmarks.{name}").main(sys.argv[2:])
