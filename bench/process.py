"""Runs a process and measures its wall time and peak memory."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Argv = Sequence[str | int | Path]
TIMEOUT_SECONDS = 300


class BenchmarkError(Exception):
    """A program failed, or its output was incorrect."""


# Malformed output fails its row just as incorrect output does. The other rows still run.
ROW_ERRORS = (BenchmarkError, OSError, ValueError, LookupError)


def assert_equal(label: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise BenchmarkError(f"{label}: expected {expected!r:.200}, got {actual!r:.200}")


@dataclass
class Sample:
    seconds: float
    peak_kib: int | None = None


@dataclass
class CommandOutput(Sample):
    stdout: str = ""
    stderr: str = ""


def run_command(
    argv: Argv,
    directory: Path,
    env: Mapping[str, str],
    exit_code: int,
    measure_memory: bool,
    include_children: bool,
) -> CommandOutput:
    """Runs `argv`, and raises BenchmarkError unless it exits with `exit_code`.

    `measure_memory` adds overhead. `include_children` also counts the memory of descendants.
    """
    arguments = [str(word) for word in argv]
    with (
        tempfile.TemporaryFile("w+") as stdout,
        tempfile.TemporaryFile("w+") as stderr,
        tempfile.NamedTemporaryFile("w+") as usage_file,
    ):
        # The kernel would count this interpreter's memory into a direct child's peak.
        wrapper = [
            "time",
            "-qf%M",
            "-o",
            usage_file.name,
            "timeout",
            "--foreground",
            f"{TIMEOUT_SECONDS}",
        ]
        started = time.perf_counter()
        child = subprocess.Popen(
            wrapper + arguments if measure_memory else arguments,
            cwd=directory,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
        tree_peak_kib = 0
        while measure_memory and include_children and child.poll() is None:
            tree_peak_kib = max(tree_peak_kib, read_tree_pss_kib(child.pid))
            time.sleep(0.02)
        actual_exit_code = child.wait()
        seconds = time.perf_counter() - started
        stdout.seek(0)
        stderr.seek(0)
        peak_kib = max(tree_peak_kib, int(usage_file.read())) if measure_memory else None
        result = CommandOutput(seconds, peak_kib, stdout.read(), stderr.read())
    if actual_exit_code != exit_code:
        command = " ".join([Path(arguments[0]).name, *arguments[1:3]])
        raise BenchmarkError(
            f"`{command}` exited with {actual_exit_code}, expected {exit_code}: "
            f"{(result.stderr or result.stdout)[-600:]}"
        )
    return result


@contextmanager
def spawn_background(argv: Argv, **options: Any) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen([str(word) for word in argv], text=True, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def read_proc_kib(file: str, field: str) -> int:
    match = re.search(rf"^{field}:\s*(\d+) kB", Path(file).read_text(), re.MULTILINE)
    return int(match[1]) if match else 0


def read_peak_rss_kib(pid: int) -> int:
    return read_proc_kib(f"/proc/{pid}/status", "VmHWM")


def read_tree_pss_kib(root_pid: int) -> int:
    """Returns the total PSS of `root_pid` and its descendants: shared pages are counted once."""
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            parent = int(Path(f"/proc/{name}/stat").read_text().rpartition(")")[2].split()[1])
            children.setdefault(parent, []).append(int(name))
    total, pending = 0, [root_pid]
    while pending:
        pid = pending.pop()
        pending += children.get(pid, [])
        with suppress(OSError):
            total += read_proc_kib(f"/proc/{pid}/smaps_rollup", "Pss")
    return total
