"""The loopback servers that browserflow and its peers send requests to."""

import http.client
import re
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass

from . import snapshots
from .process import BenchmarkError, Sample, spawn_background
from .project import BENCH, Project, Trial

HOST = "127.0.0.1"


@dataclass
class Api:
    """The nginx server that nginx.conf configures."""

    port: int
    changed_port: int

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def changed_url(self) -> str:
        return f"http://{HOST}:{self.changed_port}"

    def get_request_count(self) -> int:
        connection = http.client.HTTPConnection(HOST, self.port, timeout=30)
        connection.request("GET", "/status")
        counters = connection.getresponse().read().splitlines()[2]
        connection.close()
        return int(counters.split()[2])

    def with_request_count(self, request_count: int, trial: Trial, max_probes: int = 0) -> Trial:
        """Makes `trial` assert that it sends `request_count` requests, plus up to `max_probes`."""

        def run_trial(measure_memory: bool) -> Sample:
            before = self.get_request_count()
            sample = trial(measure_memory)
            actual = self.get_request_count() - before - 1
            if not request_count <= actual <= request_count + max_probes:
                raise BenchmarkError(f"request count: expected {request_count}, got {actual}")
            return sample

        return run_trial


def build_item(number: int) -> dict[str, object]:
    return {"id": number, "name": f"Item {number}", "price": number + 0.5, "in_stock": True}


def build_prices(count: int) -> list[float]:
    return [number + 0.5 for number in range(count)]


def start_api(project: Project) -> Api:
    api = Api(*find_free_ports(2))
    values = {
        "PORT": api.port,
        "CHANGED_PORT": api.changed_port,
        "TOTAL": snapshots.SERVED_TOTAL,
        "ORDER": snapshots.build_served_order("$n", "$total"),
    }
    settings = (BENCH / "nginx.conf").read_text()
    for name, value in values.items():
        settings = settings.replace(f"@{name}@", str(value))
    project.write("nginx.conf", settings)
    nginx = spawn_background(["nginx", "-p", project.directory, "-c", "nginx.conf", "-e", "stderr"])
    wait_for_port(api.changed_port, project.cleanup.enter_context(nginx))
    return api


def start_shop(project: Project) -> str:
    """Starts the demo shop, selects one browser for all subjects, and returns the shop's URL."""
    project.env["BROWSERFLOW_BROWSER"] = shutil.which("chromium-headless-shell") or ""
    project.env["BROWSERFLOW_SECRET_WEBHOOK_TOKEN"] = "demo-webhook-token"
    serve = spawn_background(
        project.build_command("demo", "serve", "--port", 0), stderr=subprocess.PIPE
    )
    shop = project.cleanup.enter_context(serve)
    assert shop.stderr
    first_line = shop.stderr.readline()
    url = re.search(r"http://[\d.]+:\d+", first_line)
    if not url:
        raise BenchmarkError(f"the shop did not start: {first_line}")
    return url[0]


def find_free_ports(count: int) -> list[int]:
    """Returns `count` unused ports, for programs that cannot bind to port 0."""
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


def wait_for_port(port: int, server: subprocess.Popen[str]) -> None:
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                return
        time.sleep(0.01)
    raise BenchmarkError(f"a server exited {server.returncode} before it listened")
