"""The rows that verify journals of http calls."""

import json
from concurrent.futures import ThreadPoolExecutor

from ..process import Sample, assert_equal
from ..project import Project, expect_json_output
from ..servers import build_prices, start_api
from ..timing import Subject
from .comparison import Comparison, build_python_peer_command, create_noop_subject


def setup_verify_calls(project: Project, count: int) -> Comparison:
    api, check_output = start_api(project), expect_json_output(build_prices(count))
    check_output(
        project.record(
            project.build_run_command("get-many", api=api.url, count=count), "fix/gets.journal.json"
        )
    )
    check_output(project.run(build_python_peer_command("vcr_gets.py", "all", api.url, count)))
    project.cleanup.close()  # Stop the API, so that responses must come from a recording.

    def run_temporal(measure_memory: bool) -> Sample:
        result = project.run(
            build_python_peer_command("temporal_replay.py", api.url, count),
            measure_memory=measure_memory,
        )
        output = json.loads(result.stdout)
        assert_equal("Temporal's result", output["prices"], build_prices(count))
        return Sample(output["seconds"], result.peak_kib)

    vcr_trial = project.create_trial(
        build_python_peer_command("vcr_gets.py", "none", api.url, count), check_output
    )
    return Comparison(
        project.create_verify_trial("fix/gets.journal.json"),
        [
            Subject("Temporal's Replayer, in process", run_temporal),
            Subject("vcrpy", vcr_trial, max_runs=1),
        ],
        create_noop_subject(project),
    )


def setup_verify_fixtures(project: Project, count: int) -> Comparison:
    api = start_api(project)

    def record_fixture(number: int) -> None:
        project.record(
            project.build_run_command("one-price", api=api.url, id=number),
            f"fix/{number}.journal.json",
        )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(record_fixture, range(count)))
    junit = project.run(
        project.build_command("replay", "fix", "--verify", "--format", "junit")
    ).stdout
    assert_equal("the journals verified", junit.count("<testcase "), count)
    return Comparison(project.create_verify_trial("fix"))
