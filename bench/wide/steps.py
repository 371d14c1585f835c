"""Jobs that run each step type in a loop."""

import json
import time
from collections.abc import Callable

from ..process import CommandOutput, assert_equal
from ..project import Check, Project, Trial, expect_json_output
from ..servers import build_prices, start_api, start_shop
from ..shop import build_lookups
from .job import Jobs, build_loop, get_last_run_id, write_flow


def create_loop_trial(
    project: Project,
    count: int,
    step: dict[str, object],
    check: Check,
    before: Callable[[], object] | None = None,
) -> Trial:
    return project.create_trial(
        write_flow(project, build_loop(count, {"id": "one", **step})), check, before=before
    )


def generate_pure_step_jobs(project: Project, count: int) -> Jobs:
    numbers = list(range(count))
    check_doubled = expect_json_output([2 * n for n in numbers])
    yield "`transform`", create_loop_trial(project, count, {"transform": "item * 2"}, check_doubled)
    yield (
        "`assert`",
        create_loop_trial(
            project, count, {"assert": "item >= 0"}, expect_json_output([True] * count)
        ),
    )
    yield (
        "`when`, false",
        create_loop_trial(
            project,
            count,
            {"when": "item < 0", "transform": "1"},
            expect_json_output([None] * count),
        ),
    )
    extract = {"from": '"<h1>Shop</h1><p class=price>\\(item)</p>"', "fields": {"price": ".price"}}
    yield (
        "`extract`",
        create_loop_trial(
            project,
            count,
            {"extract": extract},
            expect_json_output([{"price": str(n)} for n in numbers]),
        ),
    )

    tool = {
        "name": "double",
        "version": "1.0.0",
        "inputs": {"n": {"type": "integer"}},
        "steps": [{"id": "twice", "transform": "inputs.n * 2"}],
    }
    project.write("flows/tools/double@1.0.0.yaml", json.dumps(tool))
    yield (
        "`tool`",
        create_loop_trial(
            project, count, {"tool": "double@1.0.0", "with": {"n": "${{ item }}"}}, check_doubled
        ),
    )

    inner = {"over": "[item]", "steps": [{"id": "twice", "transform": "item * 2"}]}
    yield (
        "`for_each`, nested",
        create_loop_trial(
            project, count, {"for_each": inner}, expect_json_output([[2 * n] for n in numbers])
        ),
    )
    repeat_arguments = {
        "max": count,
        "steps": [{"id": "next", "transform": "(previous // -1) + 1"}],
    }
    yield (
        "`repeat`",
        project.create_trial(
            write_flow(project, {"id": "all", "repeat": repeat_arguments}),
            expect_json_output(numbers),
        ),
    )


def generate_read_step_jobs(project: Project, count: int) -> Jobs:
    api, start_ms = start_api(project), time.time_ns() // 10**6

    def assert_current_times(result: CommandOutput) -> None:
        times = [now["unix_ms"] for now in json.loads(result.stdout)]
        assert_equal(
            "the timestamps within the run", sum(start_ms <= ms <= time.time() * 1000 for ms in times), count
        )

    yield (
        "`clock.now`",
        create_loop_trial(
            project, count, {"clock.now": {"zone": "Asia/Tokyo"}}, assert_current_times
        ),
    )
    yield (
        "`random`",
        create_loop_trial(
            project,
            count,
            {"random": "uuid"},
            lambda result: assert_equal("the UUIDs", len(set(json.loads(result.stdout))), count),
        ),
    )
    project.write("note.json", '{"n": 1}')
    yield (
        "`fs.read`",
        create_loop_trial(
            project, count, {"fs.read": "note.json"}, expect_json_output([{"n": 1}] * count)
        ),
    )

    get = {"id": "get", "http.get": api.url + "/items/${{ item }}"}
    for parallel in (1, 100):
        gets = write_flow(
            project, build_loop(count, get, output="steps.get.body.price", parallel=parallel)
        )
        yield (
            f"`http.get`, {parallel} at a time",
            api.with_request_count(
                count, project.create_trial(gets, expect_json_output(build_prices(count)))
            ),
        )


def generate_ai_step_jobs(project: Project, count: int) -> Jobs:
    api = start_api(project)
    project.env |= {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
    trial = create_loop_trial(
        project,
        count,
        {"ai": {"prompt": "Is ${{ item }} a number?"}},
        expect_json_output(["yes"] * count),
    )
    yield "`ai`, with a stub response", api.with_request_count(count, trial)


def generate_blocking_step_jobs(project: Project, count: int) -> Jobs:
    api, check_created = start_api(project), expect_json_output([201] * count)
    posts = project.create_trial(
        project.build_run_command("post-many", api=api.url, count=count), check_created
    )
    yield "`http.post`", api.with_request_count(count, posts)
    rerun = project.build_command("replay", get_last_run_id(project), "--rerun", "--yes")
    yield (
        "`replay --rerun` of those",
        api.with_request_count(count, project.create_trial(rerun, lambda _: None)),
    )

    def create_write_trial(arguments: dict[str, object], expected: str) -> Trial:
        step: dict[str, object] = {
            "fs.write": {"path": "rows.csv", "csv": {"n": "${{ item }}"}, **arguments}
        }
        return create_loop_trial(
            project,
            count,
            step,
            lambda _: assert_equal("the file", project.read("rows.csv"), expected),
            before=lambda: (project.directory / "rows.csv").unlink(missing_ok=True),
        )

    yield "`fs.write`, replacing", create_write_trial({}, f"n\n{count - 1}\n")
    yield (
        "`fs.write`, appending",
        create_write_trial({"append": True}, "n\n" + "".join(f"{n}\n" for n in range(count))),
    )
    yield (
        "`sleep`, 1 ms",
        create_loop_trial(project, count, {"sleep": "1ms"}, expect_json_output([None] * count)),
    )


def generate_browser_step_jobs(project: Project, count: int) -> Jobs:
    queries, expected = build_lookups(count)
    run = project.build_run_command(
        "look-up-many", shop=start_shop(project), queries=json.dumps(queries)
    )
    yield "`browser`", project.create_trial(run, expect_json_output(expected), uses_browser=True)
