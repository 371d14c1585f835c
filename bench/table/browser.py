"""The rows that compare browserflow with Playwright."""

import json

from ..process import Argv
from ..project import BENCH, PEERS, Project, expect_json_output
from ..servers import start_shop
from ..shop import build_lookups
from ..timing import Subject
from .comparison import Comparison, create_noop_subject


def build_playwright_command(mode: str, shop: str, queries: list[str]) -> Argv:
    return [PEERS / "node/bin/node", BENCH / "peers/lookup.mjs", mode, shop, *queries]


def setup_verify_price(project: Project, _size: int) -> Comparison:
    shop, (queries, expected) = start_shop(project), build_lookups(1)
    command = project.build_run_command("daily-price-watch", shop=shop, query=queries[0])
    expect_json_output({**expected[0], "price": 79.99})(
        project.record(command, "fix/price.journal.json")
    )
    project.run(build_playwright_command("record", shop, queries))
    project.cleanup.close()  # Stop the shop, so that responses must come from a recording.
    peer = project.create_trial(
        build_playwright_command("replay", shop, queries),
        expect_json_output(expected),
        uses_browser=True,
    )
    return Comparison(
        project.create_verify_trial("fix/price.journal.json"),
        [Subject("Playwright, from a HAR", peer)],
        create_noop_subject(project),
    )


def setup_browser_lookup(project: Project, count: int) -> Comparison:
    shop, (queries, expected) = start_shop(project), build_lookups(count)
    command = project.build_run_command("look-up-many", shop=shop, queries=json.dumps(queries))
    peer = project.create_trial(
        build_playwright_command("live", shop, queries),
        expect_json_output(expected),
        uses_browser=True,
    )
    return Comparison(
        project.create_trial(command, expect_json_output(expected), uses_browser=True),
        [Subject("Playwright", peer)],
    )
