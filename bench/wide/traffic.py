"""Jobs for the traffic commands, on inputs that the table benchmark does not cover."""

import json
import random
import shutil

from .. import snapshots
from ..process import CommandOutput, assert_equal
from ..project import Check, Project
from ..servers import build_item, start_api
from ..traffic import SNAPSHOT_FILE, count_lines, create_report_trial
from .job import Jobs


def generate_snapshot_jobs(project: Project, count: int) -> Jobs:
    api = start_api(project)
    changed_count = snapshots.write_api_har(project.directory / "site.har", count, api.url)
    check = project.build_command("traffic", "check", "-s", "site.har", "-t", api.changed_url)
    yield "`traffic check`, from a HAR", create_report_trial(project, check, count, changed_count)

    def expect_changed_totals(name: str) -> Check:
        total = f'"total":1{snapshots.SERVED_TOTAL},'
        return lambda _: assert_equal(
            "the changed totals", count_lines(project, name, total), changed_count
        )

    snapshots.write_api_snapshot(project.directory / SNAPSHOT_FILE, count)
    replay = project.build_command(
        "traffic", "replay", "-s", SNAPSHOT_FILE, "-t", api.changed_url, "-o", "new.jsonl"
    )
    # One extra request probes whether the service supports the Laravel protocol.
    replay_trial = api.with_request_count(
        count + 1, project.create_trial(replay, expect_changed_totals("new.jsonl"))
    )
    yield "`traffic replay`", replay_trial
    accept = project.create_trial(
        project.build_command("traffic", "accept", "new.jsonl", "--baseline", "baseline.jsonl"),
        expect_changed_totals("baseline.jsonl"),
        before=lambda: shutil.copy(
            project.directory / SNAPSHOT_FILE, project.directory / "baseline.jsonl"
        ),
    )
    yield "`traffic accept`", accept


def generate_reordered_body_jobs(project: Project, count: int) -> Jobs:
    def assert_only_order_changed(result: CommandOutput) -> None:
        groups = json.loads(result.stdout)["endpoints"][0]["groups"]
        assert_equal("the changes", [group["kind"] for group in groups], ["order_changed"])

    lists: dict[str, list[object]] = {
        "objects": [build_item(number) for number in range(count)],
        "numbers": list(range(count)),
    }
    diff = project.build_command(
        "traffic", "diff", "before.jsonl", "after.jsonl", "--format", "json"
    )
    for kind, items in lists.items():
        project.write(
            "before.jsonl",
            snapshots.format_exchange(1, snapshots.to_compact_json({"items": items})),
        )
        random.Random(count).shuffle(items)
        project.write(
            "after.jsonl", snapshots.format_exchange(1, snapshots.to_compact_json({"items": items}))
        )
        yield (
            f"`traffic diff`, shuffled {kind}",
            project.create_trial(diff, assert_only_order_changed, exit_code=1),
        )
