"""Prints benchmark results as Markdown."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from .process import read_proc_kib
from .project import ROOT


def format_number(value: float) -> str:
    """Formats `value` with three significant digits, or as an integer if it is 100 or more."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def format_duration(seconds: float) -> str:
    return f"{format_number(seconds)} s" if seconds >= 1 else f"{format_number(seconds * 1000)} ms"


def format_memory(peak_kib: int | None) -> str:
    return "" if peak_kib is None else f"{format_number(peak_kib / 1024)} MiB"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|", flush=True)


def report_failure(name: str, error: Exception) -> str:
    """Prints `error` to stderr, and returns the table cell for a failed row."""
    print(f"{name}: {type(error).__name__}: {error}", file=sys.stderr)
    return "**failed**"


def capture_stdout(*argv: str | Path) -> str:
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout.strip()


def print_hardware(binary: Path) -> None:
    cpu_model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    filesystem = capture_stdout("df", "--output=fstype", ROOT / "target").split()[-1]
    print(
        f"{capture_stdout(binary, '--version')} on {len(os.sched_getaffinity(0))} cores of "
        f"{cpu_model[1] if cpu_model else platform.machine()}, "
        f"{read_proc_kib('/proc/meminfo', 'MemTotal') / 2**20:.0f} GiB, "
        f"Linux {platform.release()}, {filesystem}. "
        f"Load at the start: {os.getloadavg()[0]:.1f}.\n",
        flush=True,
    )
