"""Measures the intent judge on the model-labelled scenarios in this directory. Needs Python 3.11."""

import argparse
import json
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# US dollars per million input and output tokens: Anthropic's list prices in January 2027.
PRICES = {"claude-opus-5-5": (4.0, 20.0)}
CONCURRENCY = 4


@dataclass
class Scenario:
    name: str
    is_hard: bool
    labels: dict[str, str]
    directory: Path

    @property
    def should_pass(self) -> bool:
        return set(self.labels.values()) == {"intended"}


@dataclass
class Trial:
    scenario: Scenario
    report: Json
    error: str | None

    @property
    def passed(self) -> bool:
        return bool(self.report["verdict"] == "intended")


def build_exchange(request: Json, side: int) -> Json:
    """Builds the baseline exchange if `side` is 0, and the candidate exchange if it is 1."""

    def build_message(text: str | None) -> Json:
        if text is None:
            return {"headers": {}, "body": "empty"}
        return {"headers": {"content-type": "application/json"}, "body": {"json": json.loads(text)}}

    method, path = request["line"].split(" ")
    response = build_message(request.get("after", request["before"]) if side else request["before"])
    response["status"] = request.get("status", [200, 200])[side]
    response["headers"] |= request.get("headers", [{}, {}])[side]
    exchange = {
        "request": {"method": method, "path": path} | build_message(request.get("body")),
        "response": response,
    }
    if "calls" in request:
        call = {"method": "POST", "url": request["calls"]}
        bodies = [body for body in [request["sent"][side]] if body]
        return exchange | {
            "outbound": [
                {"request": call | build_message(body), "response": {"status": 200}}
                for body in bodies
            ]
        }
    return exchange


def write_scenario(definition: Json, parent: Path, settings: str) -> Scenario:
    directory = parent / definition["name"]
    directory.mkdir()
    requests = [
        request for request in definition["requests"] for _ in range(request.get("times", 1))
    ]
    files = {
        "intent": definition["intent"],
        "diff": definition["diff"],
        "browserflow.toml": settings,
    }
    for side, name in enumerate(["old.jsonl", "new.jsonl"]):
        lines = (
            {"id": f"r{index}"} | build_exchange(request, side)
            for index, request in enumerate(requests)
        )
        files[name] = "".join(json.dumps(line) + "\n" for line in lines)
    for name, text in files.items():
        (directory / name).write_text(text, encoding="utf-8")
    return Scenario(
        definition["name"], definition.get("hard", False), definition["labels"], directory
    )


def run_diff(binary: str, scenario: Scenario, *flags: str) -> Trial:
    command = [binary, "traffic", "diff", "old.jsonl", "new.jsonl", "--format", "json", *flags]
    process = subprocess.run(
        command, cwd=scenario.directory, capture_output=True, encoding="utf-8", check=False
    )
    if process.returncode not in (0, 1):
        return Trial(scenario, {}, process.stderr.strip().rpartition("\n")[2] or "no message")
    return Trial(scenario, json.loads(process.stdout), None)


def list_groups(report: Json) -> list[tuple[str, Json]]:
    return [
        (f"{endpoint['endpoint']} {group['pattern']}", group)
        for endpoint in report["endpoints"]
        for group in endpoint["groups"]
    ]


def find_label_mismatch(binary: str, scenario: Scenario) -> str | None:
    """Compares the labels with the diff's groups. Makes no API call, since no intent is given."""
    trial = run_diff(binary, scenario)
    actual = trial.error or sorted(name for name, _ in list_groups(trial.report))
    if actual == sorted(scenario.labels):
        return None
    return f"{scenario.name}: the labels do not match the diff's groups: {actual}"


def print_rate(title: str, outcomes: list[bool]) -> None:
    percent = f" ({100 * sum(outcomes) / len(outcomes):.1f}%)" if outcomes else ""
    print(f"{title}: {sum(outcomes)}/{len(outcomes)}{percent}")


def print_scores(trials: list[Trial], prices: tuple[float, float] | None) -> None:
    judged = [trial for trial in trials if trial.error is None]
    agreements = []
    for trial in judged:
        for name, group in list_groups(trial.report):
            label, judgment = trial.scenario.labels[name], group["judgment"]
            agreements.append((judgment["verdict"] == "intended") == (label == "intended"))
            if not agreements[-1]:
                print(f"{trial.scenario.name}: {name} is {label}, but got {json.dumps(judgment)}")
    for error, count in Counter(trial.error for trial in trials if trial.error).items():
        print(f"{count} x {error}")

    results = [
        (trial.scenario.is_hard, trial.passed == trial.scenario.should_pass) for trial in judged
    ]
    print_rate("Gate accuracy", [is_correct for _, is_correct in results])
    print_rate("  on hard scenarios", [is_correct for is_hard, is_correct in results if is_hard])
    print_rate(
        "Missed regressions", [trial.passed for trial in judged if not trial.scenario.should_pass]
    )
    print_rate("False positives", [not trial.passed for trial in judged if trial.scenario.should_pass])
    print_rate("Group accuracy", agreements)
    gates = Counter(name for name, _ in {(trial.scenario.name, trial.passed) for trial in judged})
    print_rate(
        "Scenarios whose gate varied between repeats", [count > 1 for count in gates.values()]
    )
    print_rate("Errors", [trial.error is not None for trial in trials])

    usages = [trial.report["judge"]["usage"] for trial in judged]
    input_tokens, output_tokens = (
        sum(usage[key] for usage in usages) for key in ["input_tokens", "output_tokens"]
    )
    cost = f"Cost of the successful calls: {input_tokens} input and {output_tokens} output tokens"
    if prices and judged:
        dollars = (input_tokens * prices[0] + output_tokens * prices[1]) / 1e6
        cost += f", ${dollars:.2f} (${dollars / len(judged):.4f} per check)"
    print(cost)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="browserflow", help="default: the one on PATH")
    parser.add_argument("--repeats", type=int, default=3, help="default: 3")
    parser.add_argument("--only", action="append", metavar="NAME", help="one scenario; repeatable")
    parser.add_argument("--model", default="claude-opus-5-5")
    parser.add_argument("--effort", default="high")
    parser.add_argument(
        "--prices", type=float, nargs=2, metavar=("IN", "OUT"), help="dollars per million tokens"
    )
    parser.add_argument("--yes", action="store_true", help="do not ask before spending")
    args = parser.parse_args()
    if args.repeats < 1:
        parser.error("--repeats must be 1 or more")
    if "/" in args.binary:
        args.binary = str(Path(args.binary).resolve())
    return args


def run_evaluation(args: argparse.Namespace, directory: Path) -> int:
    files = sorted(Path(__file__).parent.glob("*.toml"))
    definitions = [
        entry for file in files for entry in tomllib.loads(file.read_text("utf-8"))["scenario"]
    ]
    if unknown := set(args.only or []) - {entry["name"] for entry in definitions}:
        raise ValueError(f"there is no scenario {', '.join(sorted(unknown))}")
    settings = f"[judge]\nmodel = {json.dumps(args.model)}\neffort = {json.dumps(args.effort)}\n"
    selected = [entry for entry in definitions if not args.only or entry["name"] in args.only]
    scenarios = [write_scenario(entry, directory, settings) for entry in selected]
    if problems := [
        problem for scenario in scenarios if (problem := find_label_mismatch(args.binary, scenario))
    ]:
        raise ValueError("\n".join(problems))

    planned = scenarios * args.repeats
    print(
        f"{len(scenarios)} scenarios with "
        f"{sum(len(scenario.labels) for scenario in scenarios)} groups, "
        f"repeats: {args.repeats}. That is {len(planned)} paid calls to {args.model}."
    )
    if not args.yes:
        print("Continue? [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            print("Nothing was sent.")
            return 1
    flags = ["--intent-file", "intent", "--code-diff", "diff"]
    with ThreadPoolExecutor(CONCURRENCY) as pool:
        trials = list(pool.map(lambda scenario: run_diff(args.binary, scenario, *flags), planned))
    print_scores(trials, args.prices or PRICES.get(args.model))
    return 2 if any(trial.error for trial in trials) else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        try:
            sys.exit(run_evaluation(parse_arguments(), Path(temporary_directory)))
        except (OSError, ValueError) as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(2)
