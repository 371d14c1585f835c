"""The command line of scripts/bench."""

import argparse
import signal
import subprocess
import sys
from pathlib import Path

from . import report, table, wide
from .project import ROOT


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Times browserflow against its peers (table), or on large inputs (wide).",
        epilog=f"Rows of table: {', '.join(table.ROWS)}. Rows of wide: {', '.join(wide.ROWS)}. "
        "Exits 1 if an output is wrong or, without --quick, a target is missed.",
    )
    parser.add_argument("part", nargs="?", choices=["table", "wide"], default="table")
    parser.add_argument("--rows", nargs="+", metavar="PREFIX", help="only rows with a PREFIX")
    parser.add_argument("--runs", type=int, metavar="N", help="timed runs of each side")
    parser.add_argument("--binary", type=Path, metavar="FILE", help="instead of a release build")
    parser.add_argument("--quick", action="store_true", help="one small run, to check the outputs")
    options = parser.parse_args()

    names = list(table.ROWS if options.part == "table" else wide.ROWS)
    for prefix in options.rows or []:
        if not any(name.startswith(prefix) for name in names):
            parser.error(f"no row starts with {prefix!r}; there are {', '.join(names)}")
    names = [name for name in names if name.startswith(tuple(options.rows or [""]))]
    if options.runs is not None and options.runs < 1:
        parser.error("--runs must be at least 1")
    if options.binary and not options.binary.is_file():
        parser.error(f"there is no file {options.binary}")

    if options.part == "table":
        subprocess.run([ROOT / "scripts/install-bench-peers"], stdout=sys.stderr, check=True)
    if not options.binary:
        subprocess.run(["cargo", "build", "--locked", "--release"], cwd=ROOT, check=True)
    binary = (options.binary or ROOT / "target/release/browserflow").resolve()

    (ROOT / "target").mkdir(exist_ok=True)
    report.print_hardware(binary)
    run_benchmarks = table.run_benchmarks if options.part == "table" else wide.run_benchmarks
    return 0 if run_benchmarks(binary, names, options.runs, options.quick) else 1


# Raise KeyboardInterrupt on SIGTERM, so that cleanup stops servers and removes temporary files.
signal.signal(signal.SIGTERM, signal.default_int_handler)
try:
    sys.exit(main())
except KeyboardInterrupt:
    sys.exit(130)
except subprocess.CalledProcessError as error:
    sys.exit(f"scripts/bench: {error}")
