"""The rows that compare browserflow with Echoproof."""

import re
from collections.abc import Callable

from .. import snapshots
from ..process import Argv, BenchmarkError, Sample, read_proc_kib
from ..project import Project, Trial
from ..servers import HOST, start_api
from ..timing import Subject
from ..traffic import SNAPSHOT_FILE, count_lines, create_report_trial, record_traffic
from .comparison import ECHOPROOF, Comparison

ECHOPROOF_KIB_PER_EXCHANGE = 70
CONNECTIONS = 32


def create_comparison(project: Project, create_trial: Callable[[Argv], Trial]) -> Comparison:
    return Comparison(
        create_trial(project.build_command("traffic")),
        [Subject("Echoproof", create_trial([ECHOPROOF]))],
    )


def setup_diff(
    project: Project, count: int, volatile: bool, peer_runs: int | None = None
) -> Comparison:
    required_kib = count * ECHOPROOF_KIB_PER_EXCHANGE
    if read_proc_kib("/proc/meminfo", "MemAvailable") < required_kib:
        raise BenchmarkError(
            f"Echoproof needs about {required_kib / 2**20:.0f} GiB of free memory for this row"
        )
    changed_count = snapshots.write_snapshot_pair(project.directory, count, volatile)
    arguments = ["diff", "before.jsonl", "after.jsonl"]
    comparison = create_comparison(
        project,
        lambda tool: create_report_trial(project, [*tool, *arguments], count, changed_count),
    )
    comparison.peers[0].max_runs = peer_runs
    return comparison


def setup_check(project: Project, count: int, concurrency: int) -> Comparison:
    api = start_api(project)
    changed_count = snapshots.write_api_snapshot(project.directory / SNAPSHOT_FILE, count)
    arguments = ["check", "-s", SNAPSHOT_FILE, "--base", api.url, "-t", api.changed_url]
    arguments += ["--concurrency", str(concurrency)]
    # Each request goes twice to the base, to learn noise, and once to the target. Each of those
    # passes may first probe whether the build supports the Laravel protocol.
    return create_comparison(
        project,
        lambda tool: api.with_request_count(
            3 * count,
            create_report_trial(project, [*tool, *arguments], count, changed_count),
            max_probes=3,
        ),
    )


def setup_record_under_load(project: Project, seconds: int) -> Comparison:
    api = start_api(project)

    def run_wrk(port: int) -> tuple[int, float]:
        url = f"http://{HOST}:{port}/items/7"
        result = project.run(["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", url])
        match = re.search(r"(\d+) requests in", result.stdout)
        if not match or re.search("Socket errors|Non-2xx", result.stdout):
            raise BenchmarkError(f"wrk reported failed requests: {result.stdout}")
        return int(match[1]), result.seconds

    def create_recorder_trial(tool: Argv) -> Trial:
        def run_trial(_measure_memory: bool) -> Sample:
            counts: list[int] = []
            command = [*tool, "record", "--upstream", api.url]
            sample = record_traffic(project, command, lambda port: counts.append(run_wrk(port)[0]))
            response_count, recorded_count = (
                counts[0],
                count_lines(project, SNAPSHOT_FILE, '"Item 7"'),
            )
            # wrk does not count the requests that are in flight when it stops.
            if not response_count <= recorded_count <= response_count + CONNECTIONS:
                raise BenchmarkError(
                    f"wrk received {response_count} responses, but {recorded_count} were recorded"
                )
            return Sample(sample.seconds / response_count, sample.peak_kib)

        return run_trial

    def run_without_recorder(_measure_memory: bool) -> Sample:
        response_count, elapsed = run_wrk(api.port)
        return Sample(elapsed / response_count)

    comparison = create_comparison(project, create_recorder_trial)
    comparison.lower_bound = Subject("no recorder", run_without_recorder)
    return comparison
