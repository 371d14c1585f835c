"""Lower bounds for live requests: raw sockets in a process that is already running."""

import os
import socket
import time
from contextlib import ExitStack

from ..process import BenchmarkError, Sample
from ..project import Project
from ..servers import HOST, Api
from ..timing import Subject

PAGE_SIZE = 4096


def read_response(connection: socket.socket) -> None:
    response = b""
    while not response.endswith(b"}"):
        chunk = connection.recv(PAGE_SIZE)
        if not chunk:
            raise BenchmarkError("the API closed the connection")
        response += chunk


def create_raw_get_subject(api: Api, count: int, concurrency: int) -> Subject:
    def run_trial(_measure_memory: bool) -> Sample:
        started = time.perf_counter()
        with ExitStack() as stack:
            address = (HOST, api.port)
            connections = [
                stack.enter_context(socket.create_connection(address)) for _ in range(concurrency)
            ]
            for first in range(0, count, concurrency):
                for number, connection in enumerate(connections, first):
                    connection.sendall(b"GET /items/%d HTTP/1.1\r\nhost: bench\r\n\r\n" % number)
                for connection in connections:
                    read_response(connection)
        return Sample(time.perf_counter() - started)

    return Subject("bare requests", run_trial)


def create_raw_post_subject(project: Project, api: Api, count: int) -> Subject:
    request = b"POST /orders/%d HTTP/1.1\r\nhost: bench\r\ncontent-length: 2\r\n\r\n{}"

    def run_trial(_measure_memory: bool) -> Sample:
        with (
            (project.directory / "floor.log").open("wb", buffering=0) as log,
            socket.create_connection((HOST, api.port)) as connection,
        ):
            # A sync is cheapest when the file's blocks exist already.
            for _ in range(count):
                log.write(bytes(PAGE_SIZE))
            os.fsync(log.fileno())
            started = time.perf_counter()
            for number in range(count):
                os.pwrite(log.fileno(), request % number, number * PAGE_SIZE)
                os.fdatasync(log.fileno())
                connection.sendall(request % number)
                read_response(connection)
            return Sample(time.perf_counter() - started)

    return Subject("bare syncs and requests", run_trial)
