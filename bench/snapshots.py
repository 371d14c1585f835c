"""Writes seeded traffic snapshots, whose bodies are orders of about 2 KB."""

import json
import random
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

AREAS = [
    "accounts",
    "baskets",
    "bills",
    "depots",
    "offers",
    "parcels",
    "quotes",
    "refunds",
    "returns",
    "sales",
]
WORDS = [
    "brass",
    "canvas",
    "clay",
    "copper",
    "cork",
    "felt",
    "glass",
    "linen",
    "oak",
    "slate",
    "steel",
    "wool",
]
LINES_PER_ORDER = 13
CHANGED_FRACTION = 0.01
SERVED_TOTAL = 48250

EDITS: list[Callable[[Any], object]] = [
    lambda order: order["lines"][5].update(cents=order["lines"][5]["cents"] + 1),
    lambda order: order.update(channel="web"),
    lambda order: order["buyer"].pop("level"),
    lambda order: order.update(total=str(order["total"])),
]


def to_compact_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def generate_order_lines(count: int) -> list[str]:
    rng = random.Random(1)
    return [
        to_compact_json(
            {
                "id": 7000 + number,
                "sku": f"ART-{rng.randint(100_000, 999_999)}",
                "title": " ".join(rng.choices(WORDS, k=3)),
                "cents": rng.randint(99, 99_999),
                "count": rng.randint(1, 12),
                "kilos": round(rng.uniform(0.05, 20), 2),
                "shipped": rng.choice([True, False]),
                "labels": rng.sample(WORDS, 3),
                "remark": None,
            }
        )
        for number in range(count)
    ]


SERVED_LINES = ",".join(generate_order_lines(LINES_PER_ORDER))


def format_order(
    number: int | str, total: int | str, lines: str, trace: uuid.UUID, hour: int
) -> str:
    return (
        f'{{"id":{number},"state":"packed","buyer":{{"id":{number},"level":"plus","town":"Ghent"}},'
        f'"lines":[{lines}],"total":{total},'
        f'"served":{{"at":"2026-03-09T{hour:02}:15:42Z","trace":"{trace}"}}}}'
    )


def build_served_order(number: int | str, total: int | str = SERVED_TOTAL) -> str:
    """Returns the body that the API serves at `get_path(number)`."""
    return format_order(number, total, SERVED_LINES, uuid.UUID(int=7**45, version=4), 8)


def get_path(number: int) -> str:
    return f"/api/{AREAS[number % len(AREAS)]}/{number}"


def format_exchange(number: int, body: str, hour: int = 8, status: int = 200) -> str:
    """Formats a snapshot line. `hour` varies the time, date header and latency, as replays do."""
    return (
        f'{{"id":"{number * 2_654_435_761 % 16**12:012x}",'
        f'"recorded_at_ms":{1_773_014_400_000 + hour * 3_600_000 + number},'
        f'"request":{{"method":"GET","path":"{get_path(number)}",'
        f'"headers":{{"accept":"application/json",'
        f'"host":"127.0.0.1","user-agent":"bench"}},"body":"empty"}},'
        f'"response":{{"status":{status},"headers":{{"content-length":"{len(body)}",'
        f'"content-type":"application/json","date":"Mon, 09 Mar 2026 {hour:02}:15:42 GMT"}},'
        f'"body":{{"json":{body}}},"latency_ms":{number % hour}}}}}\n'
    )


def write_snapshot_pair(directory: Path, count: int, volatile: bool) -> int:
    """Writes before.jsonl and after.jsonl, and returns the number of changed exchanges.

    With `volatile`, each body in after.jsonl has a new UUID and time, so no pair is identical.
    """
    rng, line_pool, changed_count = random.Random(count), generate_order_lines(4000), 0
    with (
        (directory / "before.jsonl").open("w") as before,
        (directory / "after.jsonl").open("w") as after,
    ):
        for number in range(1, count + 1):
            lines = ",".join(rng.sample(line_pool, LINES_PER_ORDER))
            total = rng.randint(500, 900_000)
            traces = [uuid.UUID(int=rng.getrandbits(128), version=4) for _ in range(2)]
            old = format_order(number, total, lines, traces[0], 8)
            new, status = (
                format_order(number, total, lines, traces[1], 11) if volatile else old,
                200,
            )
            if rng.random() < CHANGED_FRACTION:
                changed_count += 1
                edit = rng.choice([*EDITS, None])
                if edit:
                    value = json.loads(new)
                    edit(value)
                    new = to_compact_json(value)
                else:
                    status = 500
            before.write(format_exchange(number, old))
            after.write(format_exchange(number, new, 11, status))
    return changed_count


def write_api_snapshot(file: Path, count: int) -> int:
    """Writes a snapshot of the API, and returns how many responses differ in the changed build."""
    with file.open("w") as snapshot:
        snapshot.writelines(format_exchange(n, build_served_order(n)) for n in range(1, count + 1))
    return count // 100


def write_api_har(file: Path, count: int, origin: str) -> int:
    """Like `write_api_snapshot`, in the HAR format."""

    def build_entry(number: int) -> object:
        body = build_served_order(number)
        common = {"httpVersion": "HTTP/1.1", "cookies": [], "headersSize": -1}
        request = {
            "method": "GET",
            "url": origin + get_path(number),
            "headers": [],
            "queryString": [],
        }
        response = {
            "status": 200,
            "statusText": "OK",
            "headers": [{"name": "Content-Type", "value": "application/json"}],
            "content": {"size": len(body), "mimeType": "application/json", "text": body},
            "redirectURL": "",
        }
        return {
            "startedDateTime": "2026-03-09T08:15:42.000Z",
            "time": 1,
            "request": {**request, **common, "bodySize": 0},
            "response": {**response, **common, "bodySize": len(body)},
            "cache": {},
            "timings": {"send": 0, "wait": 1, "receive": 0},
        }

    entries = [build_entry(number) for number in range(1, count + 1)]
    creator = {"name": "bench", "version": "1"}
    file.write_text(
        to_compact_json({"log": {"version": "1.2", "creator": creator, "entries": entries}})
    )
    return count // 100
