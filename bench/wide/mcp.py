"""Jobs that call each MCP tool once on a server that is already running."""

import json
import subprocess
import time
from collections.abc import Callable
from typing import Any

from .. import snapshots
from ..process import BenchmarkError, Sample, read_peak_rss_kib, spawn_background
from ..project import Project, Trial, assert_contains
from ..servers import start_api
from ..traffic import SNAPSHOT_FILE, assert_report_counts
from .job import Jobs


class Session:
    def __init__(self, project: Project) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        server = spawn_background(
            project.build_command("mcp"), cwd=project.directory, env=project.env, **pipes
        )
        self.server = project.cleanup.enter_context(server)
        self.request_id = 0
        self.last_result: Any = None
        client = {"name": "bench", "version": "1"}
        self.send_request(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client
        )
        self.send_message(method="notifications/initialized")

    def send_message(self, **message: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.server.stdin, flush=True)

    def send_request(self, method: str, **params: object) -> Any:
        self.request_id += 1
        self.send_message(id=self.request_id, method=method, params=params)
        for line in self.server.stdout or []:
            message = json.loads(line)
            if message.get("id") == self.request_id:
                if "error" in message or message["result"].get("isError"):
                    raise BenchmarkError(f"{method} failed: {line:.600}")
                return message["result"]
        raise BenchmarkError("the MCP server closed its output")

    def create_trial(self, tool: str, check: Callable[[Any], object], **arguments: object) -> Trial:
        def run_trial(_measure_memory: bool) -> Sample:
            started = time.perf_counter()
            self.last_result = self.send_request("tools/call", name=tool, arguments=arguments)[
                "structuredContent"
            ]
            sample = Sample(time.perf_counter() - started, read_peak_rss_kib(self.server.pid))
            check(self.last_result)
            return sample

        return run_trial


def generate_mcp_jobs(project: Project, count: int) -> Jobs:
    api = start_api(project)
    changed_count = snapshots.write_snapshot_pair(project.directory, count, volatile=True)
    yield (
        "MCP `traffic_diff`",
        Session(project).create_trial(
            "traffic_diff",
            lambda report: assert_report_counts(report, count, changed_count),
            baseline="before.jsonl",
            candidate="after.jsonl",
        ),
    )

    api_changed_count, session = (
        snapshots.write_api_snapshot(project.directory / SNAPSHOT_FILE, count),
        Session(project),
    )
    yield (
        "MCP `traffic_check`",
        session.create_trial(
            "traffic_check",
            lambda report: assert_report_counts(report, count, api_changed_count),
            snapshot=SNAPSHOT_FILE,
            target=api.changed_url,
        ),
    )
    last_exchange_id = json.loads(snapshots.format_exchange(count, "0"))["id"]
    yield (
        "MCP `traffic_exchange`",
        session.create_trial(
            "traffic_exchange",
            lambda response: assert_contains(
                json.dumps(response), snapshots.get_path(count), "$.total"
            ),
            run_id=session.last_result["run_id"],
            id=last_exchange_id,
        ),
    )

    journal = "fix/gets.journal.json"
    project.record(project.build_run_command("get-many", api=api.url, count=count), journal)
    for tool, path in [
        ("flow_compile", "flows/get-many.yaml"),
        ("flow_verify", journal),
        ("flow_inspect", journal),
    ]:
        yield (
            f"MCP `{tool}`",
            Session(project).create_trial(
                tool, lambda response: assert_contains(json.dumps(response), "get"), path=path
            ),
        )
