"""Records and checks a service that makes one outbound call per request."""

import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ..process import Sample, assert_equal
from ..project import Project
from ..servers import HOST, find_free_ports, start_api
from ..traffic import SNAPSHOT_FILE, count_lines, create_report_trial, record_traffic
from .job import Jobs


def send_get(connection: HTTPConnection, target: str) -> bytes:
    connection.request("GET", target)
    return connection.getresponse().read()


def start_service(project: Project, gateway: str, proxy_port: int) -> str:
    """Starts a service that forwards /items/* to `gateway` via the proxy. Returns its URL."""

    class Service(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with closing(HTTPConnection(HOST, proxy_port)) as self.proxy:
                super().handle()

        def do_GET(self) -> None:
            if self.path.startswith("/items/"):
                status, body = b"200 OK", send_get(self.proxy, gateway + self.path)
            else:
                status, body = b"404 Not Found", b"{}"
            head = b"HTTP/1.1 %s\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
            self.wfile.write(head % (status, len(body)) + body)

    server = project.cleanup.enter_context(ThreadingHTTPServer((HOST, 0), Service))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    project.cleanup.callback(server.shutdown)
    return f"http://{HOST}:{server.server_port}"


def generate_outbound_jobs(project: Project, count: int) -> Jobs:
    gateway, proxy_port = start_api(project), find_free_ports(1)[0]
    service, proxy = start_service(project, gateway.url, proxy_port), f"{HOST}:{proxy_port}"

    def generate_load(port: int) -> None:
        with closing(HTTPConnection(HOST, port)) as recorder:
            for number in range(count):
                send_get(recorder, f"/items/{number}")

    def run_recording(_measure_memory: bool) -> Sample:
        command = project.build_command(
            "traffic", "record", "--upstream", service, "--outbound-listen", proxy
        )
        sample = record_traffic(project, command, generate_load)
        assert_equal(
            "the calls recorded",
            count_lines(project, SNAPSHOT_FILE, f"{gateway.url}/items/"),
            count,
        )
        return sample

    yield "`traffic record`, with outbound calls", gateway.with_request_count(count, run_recording)
    check = project.build_command(
        "traffic", "check", "-s", SNAPSHOT_FILE, "-t", service, "--outbound-proxy", proxy
    )
    yield (
        "`traffic check`, with the outbound proxy",
        gateway.with_request_count(0, create_report_trial(project, check, count, 0)),
    )
