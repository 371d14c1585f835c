"""Jobs for every command that takes a run or a journal, on a long run and on a large store."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

from ..process import CommandOutput, assert_equal
from ..project import Check, Project, assert_contains, expect_json_output
from ..servers import build_prices, start_api
from .job import Jobs, get_last_run_id, write_flow

JOURNAL = "fix/many.journal.json"
UPDATED = "fix/updated.journal.json"


def generate_long_run_jobs(project: Project, count: int) -> Jobs:
    api, check_output = start_api(project), expect_json_output(build_prices(count))
    run = project.build_run_command("many-calls", api=api.url, count=count)
    store, stopped_store = project.directory / "store", project.directory / "stopped-store"

    def restore_stopped_run() -> None:
        shutil.rmtree(store)
        shutil.copytree(stopped_store, store)

    project.run(run, exit_code=1)
    shutil.copytree(store, stopped_store)
    project.write("gate.txt", "open")
    resume = project.create_trial(
        project.build_command("resume", get_last_run_id(project)),
        check_output,
        before=restore_stopped_run,
    )
    yield "`resume`, from the last step", api.with_request_count(0, resume)
    yield "`run`", api.with_request_count(count, project.create_trial(run, check_output))

    run_id = get_last_run_id(project)
    export = project.build_command("runs", "export", run_id, "--output", JOURNAL)
    yield (
        "`runs export`",
        project.create_trial(
            export,
            lambda _: assert_equal(
                "the calls", project.read(JOURNAL).count('"effect_recorded"'), count + 1
            ),
        ),
    )
    yield (
        "`replay`",
        api.with_request_count(
            0, project.create_trial(project.build_command("replay", JOURNAL), check_output)
        ),
    )
    yield "`replay --verify`, a file", project.create_verify_trial(JOURNAL)
    yield "`replay --verify`, a run id", project.create_verify_trial(run_id)
    yield from generate_inspect_jobs(project, count)
    yield from generate_update_jobs(project, count)


def generate_inspect_jobs(project: Project, count: int) -> Jobs:
    last_step = f"each[{count - 1}]/get"
    for output_format in ("text", "json", "html"):
        inspect = project.build_command("inspect", JOURNAL, "--format", output_format)
        yield (
            f"`inspect`, as {output_format}",
            project.create_trial(
                inspect, lambda result: assert_contains(result.stdout, "many-calls", "gate")
            ),
        )
    inspect_step = project.build_command("inspect", JOURNAL, "--step", last_step)
    yield (
        "`inspect --step`",
        project.create_trial(
            inspect_step, lambda result: assert_contains(result.stdout, f"Item {count - 1}")
        ),
    )


def generate_update_jobs(project: Project, count: int) -> Jobs:
    flow = project.read("flows/many-calls.yaml")
    changed_expression = "steps.get.body.price + (if item % 100 == 0 then 1 else 0 end)"
    project.write("flows/many-calls.yaml", flow.replace("steps.get.body.price", changed_expression))

    def assert_updated(_: CommandOutput) -> None:
        expected = [price + (number % 100 == 0) for number, price in enumerate(build_prices(count))]
        expect_json_output(expected)(project.run(project.build_command("replay", UPDATED)))

    def copy_journal() -> None:
        shutil.copy(project.directory / JOURNAL, project.directory / UPDATED)
        artifacts = project.directory / "fix/many.artifacts"
        if artifacts.exists():
            shutil.copytree(
                artifacts, project.directory / "fix/updated.artifacts", dirs_exist_ok=True
            )

    update = project.build_command("replay", UPDATED, "--update")
    yield (
        "`replay --update`, 1% changed",
        project.create_trial(update, assert_updated, before=copy_journal),
    )
    diff = project.build_command("diff", JOURNAL, UPDATED)
    yield (
        "`diff`, 1% changed",
        project.create_trial(
            diff, lambda result: assert_contains(result.stdout, "each[0]/price"), exit_code=1
        ),
    )


def generate_store_jobs(project: Project, count: int) -> Jobs:
    run = write_flow(project, {"id": "one", "transform": "1"})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(project.run, [run] * count))
    ids = sorted(file.stem for file in (project.directory / "store/runs").glob("*.redb"))
    assert_equal("the runs stored", len(ids), count)

    def expect_run_list(expected: list[str]) -> Check:
        def check(result: CommandOutput) -> None:
            runs = [(row["id"], row["state"]) for row in json.loads(result.stdout)]
            assert_equal("the runs", runs, [(run_id, "succeeded") for run_id in reversed(expected)])

        return check

    yield (
        "`runs last`",
        project.create_trial(
            project.build_command("runs", "last"),
            lambda result: assert_equal("the id", result.stdout.strip(), ids[-1]),
        ),
    )
    listing = project.build_command("runs", "list", "--format", "json")
    yield "`runs list`", project.create_trial(listing, expect_run_list(ids[-50:]))
    yield "`runs list --all`", project.create_trial([*listing, "--all"], expect_run_list(ids))
    yield "`run`, into that store", project.create_trial(run, expect_json_output(1))
