"""The rows that send live requests."""

import re
import sqlite3
from contextlib import closing

from ..process import Argv, CommandOutput, assert_equal
from ..project import Project, Trial, assert_no_output, expect_json_output
from ..servers import build_item, build_prices, start_api
from ..timing import Subject
from .comparison import HURL, Comparison, build_python_peer_command, create_noop_subject
from .lower_bounds import create_raw_get_subject, create_raw_post_subject


def setup_single_get(project: Project, _size: int) -> Comparison:
    api, check_output = start_api(project), expect_json_output(build_item(7))
    project.write("one.hurl", f"GET {api.url}/items/7\nHTTP 200\n")
    return Comparison(
        project.create_trial(project.build_run_command("get-one", api=api.url), check_output),
        [Subject("Hurl", project.create_trial([HURL, "one.hurl"], check_output))],
        create_noop_subject(project),
    )


def setup_many_gets(project: Project, count: int, concurrency: int) -> Comparison:
    api = start_api(project)
    flow = project.read("flows/get-many.yaml")
    project.write("flows/get-many.yaml", flow.replace("parallel: 1", f"parallel: {concurrency}"))
    browserflow_trial = project.create_trial(
        project.build_run_command("get-many", api=api.url, count=count),
        expect_json_output(build_prices(count)),
    )

    entries = [
        f'GET {api.url}/items/{number}\nHTTP 200\n[Asserts]\njsonpath "$.price" == {price}\n'
        for number, price in enumerate(build_prices(count))
    ]
    # Hurl runs files in parallel, and reuses one connection within each file.
    files = [
        project.write(f"{n}.hurl", "\n".join(entries[n::concurrency])) for n in range(concurrency)
    ]
    parallel = ["--parallel", f"--jobs={concurrency}"] if concurrency > 1 else []
    hurl_trial = project.create_trial([HURL, "--no-output", *parallel, *files], assert_no_output)
    return Comparison(
        api.with_request_count(count, browserflow_trial),
        [Subject("Hurl", api.with_request_count(count, hurl_trial))],
        create_raw_get_subject(api, count, concurrency),
    )


def count_syncs(project: Project, command: Argv) -> int:
    syscalls = "fsync,fdatasync,sync_file_range,msync,syncfs"
    project.run(
        ["strace", "-f", "--seccomp-bpf", f"--trace={syscalls}", "-o", "syncs.txt", *command]
    )
    return len(re.findall(r"^\d+ +\w+\(", project.read("syncs.txt"), re.MULTILINE))


def setup_many_posts(project: Project, count: int) -> Comparison:
    api = start_api(project)

    def build_post_command(write_count: int) -> Argv:
        return project.build_run_command("post-many", api=api.url, count=write_count)

    def create_post_trial(command: Argv, request_count: int) -> Trial:
        def check(result: CommandOutput) -> None:
            expect_json_output([201] * count)(result)
            api.get_request_count()  # nginx has logged the last order before it responds to this.
            orders = project.read("orders.log").split()
            assert_equal(
                "the orders received", orders, [f"/orders/{n}" for n in range(request_count)]
            )

        return project.create_trial(command, check, before=lambda: project.write("orders.log", ""))

    # Create both stores first, so that their creation is not timed.
    project.run(build_post_command(1))
    project.run(build_python_peer_command("dbos_steps.py", 1))
    with closing(sqlite3.connect(project.directory / "dbos.sqlite")) as database:
        database.execute("pragma journal_mode = wal")

    sync_count, single_write_sync_count = (
        count_syncs(project, build_post_command(count)),
        count_syncs(project, build_post_command(1)),
    )
    # A commit is two syncs. The timer adds one whenever the machine stalls.
    sync_target = (
        f"one commit per write ({sync_count:,} syncs; "
        f"{single_write_sync_count} in a run of one write)"
    )
    return Comparison(
        create_post_trial(build_post_command(count), count),
        [
            Subject(
                "DBOS, empty steps",
                create_post_trial(build_python_peer_command("dbos_steps.py", count), 0),
            ),
            Subject(
                "DBOS, posting",
                create_post_trial(
                    build_python_peer_command("dbos_steps.py", count, api.port), count
                ),
            ),
        ],
        create_raw_post_subject(project, api, count),
        {sync_target: 2 * count <= sync_count <= single_write_sync_count + 2 * count * 1.01},
    )
