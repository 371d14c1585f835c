# mypy: disable-error-code="import-not-found, untyped-decorator"
"""Runs durable steps with DBOS on SQLite: dbos_steps.py COUNT [PORT]. With a port, each posts."""

import http.client
import json
import sys

from dbos import DBOS

count = int(sys.argv[1])
api = http.client.HTTPConnection("127.0.0.1", int(sys.argv[2])) if sys.argv[2:] else None
DBOS(config={"name": "bench", "system_database_url": "sqlite:///dbos.sqlite", "log_level": "ERROR"})


@DBOS.step()
def post_order(number: int) -> int:
    if api is None:
        return 201
    body = json.dumps({"item": number}).encode()
    api.request("POST", f"/orders/{number}", body, {"content-type": "application/json"})
    response = api.getresponse()
    response.read()
    return response.status


@DBOS.workflow()
def post_all() -> list[int]:
    return [post_order(number) for number in range(count)]


DBOS.launch()
print(json.dumps(post_all()))
DBOS.destroy()
