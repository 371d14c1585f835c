"""Jobs with large flows or large input data."""

import json
import random

from ..process import assert_equal
from ..project import Project, assert_contains, expect_json_output
from ..servers import build_item, start_api
from ..snapshots import build_served_order, generate_order_lines, to_compact_json
from .job import Jobs, build_loop, write_flow

JOURNAL = "fix/made.journal.json"


def generate_long_flow_jobs(project: Project, count: int) -> Jobs:
    api = start_api(project)
    text = "name: long\nsteps:\n  - id: sum0\n    transform: '0'\n"
    for n in range(1, count // 2 + 1):
        text += (
            f"  - id: get{n}\n    http.get: {api.url}/items/${{{{ steps.sum{n - 1} + 1 }}}}\n"
            f"  - id: sum{n}\n    when: steps.get{n}.status == 200\n"
            f"    transform: '[steps.get{n}.body.id, {n}] | min'\n"
        )
    project.write("flows/long.yaml", text)
    project.write("invalid.yaml", text + "  - id: typo\n    transform: steps.summ1\n")
    yield (
        "`compile`",
        project.create_trial(project.build_command("compile", "flows/long.yaml"), lambda _: None),
    )
    yield (
        "`compile`, with an error in the last step",
        project.create_trial(
            project.build_command("compile", "invalid.yaml"),
            lambda result: assert_contains(result.stderr, "summ1", "`sum1`"),
            exit_code=2,
        ),
    )
    yield (
        "`run`, a long flow",
        project.create_trial(project.build_run_command("long"), expect_json_output(count // 2)),
    )


def generate_run_and_verify_jobs(
    project: Project, name: str, expected: object, *steps: object, **extra_keys: object
) -> Jobs:
    run = [*write_flow(project, *steps, **extra_keys), "--record-journal", JOURNAL]
    yield f"{name}: run and record", project.create_trial(run, expect_json_output(expected))
    yield f"{name}: verify", project.create_verify_trial(JOURNAL)


def generate_json_jobs(project: Project, kilobytes: int) -> Jobs:
    api, count = start_api(project), kilobytes * 1000 // len(build_served_order(10_000))
    project.write("files/large.json", f"[{','.join(build_served_order(n) for n in range(count))}]")
    get = {"id": "get", "http.get": f"{api.url}/files/large.json"}
    sum_expression = "steps.get.body | map(.id) | add"
    yield from generate_run_and_verify_jobs(
        project, "A JSON response", sum(range(count)), get, output=sum_expression
    )


def generate_page_jobs(project: Project, kilobytes: int) -> Jobs:
    def render_card(n: int) -> str:
        return (
            f'<article class="product"><h2><a href="/p/{n}">Item {n}</a></h2>'
            f'<p>Oak &amp; brass, <em>made</em> to last.</p><span class="price">${n}.50</span></article>\n'
        )

    api, count = start_api(project), kilobytes * 1000 // len(render_card(10_000))
    project.write(
        "files/large.html", f"<!doctype html><main>{''.join(map(render_card, range(count)))}</main>"
    )
    get = {"id": "get", "http.get": f"{api.url}/files/large.html"}
    card_fields = {"title": "h2", "link": {"css": "a", "attr": "href"}, "price": ".price"}
    fields = {"all": {"css": ".product", "all": True, "fields": card_fields}}
    extract = {"id": "page", "extract": {"from": "steps.get.body", "fields": fields}}
    cards = [{"title": f"Item {n}", "link": f"/p/{n}", "price": f"${n}.50"} for n in range(count)]
    yield from generate_run_and_verify_jobs(project, "`extract`", {"all": cards}, get, extract)


def generate_csv_jobs(project: Project, count: int) -> Jobs:
    rows = (
        f'{n},ART-{n * 7919 % 10**6:06},"Oak, size {n % 40}",{n % 997}.50\n' for n in range(count)
    )
    text = "id,sku,title,price\n" + "".join(rows)
    project.write("rows.csv", text)
    read = {"id": "rows", "fs.read": "rows.csv"}
    sum_expression = "steps.rows | map(.id | tonumber) | add"
    yield from generate_run_and_verify_jobs(
        project, "Reading a CSV", sum(range(count)), read, output=sum_expression
    )
    write = {"id": "copy", "fs.write": {"path": "copy.csv", "csv": "${{ steps.rows }}"}}
    copy = write_flow(project, read, write)
    yield (
        "Reading and writing a CSV",
        project.create_trial(
            copy, lambda _: assert_equal("the copy", project.read("copy.csv"), text)
        ),
    )


def generate_secret_jobs(project: Project, count: int) -> Jobs:
    api, rng = start_api(project), random.Random(count)
    secrets = {f"slot{n}": rng.randbytes(16).hex() for n in range(count)}
    project.env |= {f"BROWSERFLOW_SECRET_{name.upper()}": secrets[name] for name in secrets}
    lines = ",".join(generate_order_lines(600))
    project.write(
        "files/echo.json", f'{{"lines":[{lines}],"echoes":{to_compact_json([*secrets.values()])}}}'
    )
    headers = {f"x-{name}": f"${{{{ secrets.{name} }}}}" for name in secrets}
    get = {"id": "get", "http.get": {"url": f"{api.url}/files/echo.json", "headers": headers}}
    loop_step = build_loop(200, get, output="steps.get.body.echoes")
    run = write_flow(project, loop_step, secrets={name: {} for name in secrets})
    masked = [f"{{secret:{name}}}" for name in secrets]
    yield (
        "200 GETs of 90 KB that send and echo each secret",
        project.create_trial(run, expect_json_output([masked] * 200)),
    )


def generate_reordered_output_jobs(project: Project, count: int) -> Jobs:
    items = [build_item(number) for number in range(count)]
    project.write("items.json", json.dumps(items))
    read = {"id": "items", "fs.read": "items.json"}
    project.record(write_flow(project, read, {"id": "list", "transform": "steps.items"}), JOURNAL)
    write_flow(
        project, read, {"id": "list", "transform": "steps.items | sort_by(.id * 7919 % 10007)"}
    )
    verify = project.build_command("replay", JOURNAL, "--verify")
    yield (
        "`replay --verify`, a reordered list",
        project.create_trial(
            verify,
            lambda result: assert_contains(result.stdout + result.stderr, "order"),
            exit_code=1,
        ),
    )
