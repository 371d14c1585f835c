"""Runs the traffic commands, which have the same syntax in browserflow and Echoproof."""

import json
import signal
import subprocess
import time
from collections.abc import Callable
from typing import Any

from .process import Argv, Sample, assert_equal, read_peak_rss_kib, spawn_background
from .project import Project, Trial
from .servers import HOST, find_free_ports, wait_for_port

SNAPSHOT_FILE = "recorded.jsonl"


def assert_report_counts(report: Any, total: int, changed_count: int) -> None:
    actual = [report[name] for name in ("total", "changed", "unchanged")]
    assert_equal(
        "total, changed and unchanged", actual, [total, changed_count, total - changed_count]
    )


def create_report_trial(project: Project, command: Argv, total: int, changed_count: int) -> Trial:
    return project.create_trial(
        [*command, "--format", "json"],
        lambda result: assert_report_counts(json.loads(result.stdout), total, changed_count),
        exit_code=1 if changed_count else 0,
    )


def record_traffic(project: Project, command: Argv, generate_load: Callable[[int], None]) -> Sample:
    """Records the traffic of `generate_load(port)`, timed until the snapshot is complete."""
    (project.directory / SNAPSHOT_FILE).unlink(missing_ok=True)
    port = find_free_ports(1)[0]
    with spawn_background(
        [*command, "--listen", f"{HOST}:{port}", "--out", SNAPSHOT_FILE],
        cwd=project.directory,
        env=project.env,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as recorder:
        wait_for_port(port, recorder)
        started = time.perf_counter()
        generate_load(port)
        peak_kib = read_peak_rss_kib(recorder.pid)
        recorder.send_signal(signal.SIGINT)
        assert_equal("the recorder's exit code", recorder.wait(), 0)
        return Sample(time.perf_counter() - started, peak_kib)


def count_lines(project: Project, name: str, substring: str) -> int:
    needle = substring.encode()
    with (project.directory / name).open("rb") as lines:
        return sum(needle in line for line in lines)
