"""Types and helpers for the rows of the wide benchmark."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..process import Argv
from ..project import Project, Trial

# Each job is timed before the next is set up, so it may use the files of earlier jobs.
Jobs = Iterator[tuple[str, Trial]]


@dataclass
class Row:
    size: int
    unit: str
    jobs: Callable[[Project, int], Jobs]


def get_last_run_id(project: Project) -> str:
    return project.run(project.build_command("runs", "last")).stdout.strip()


def write_flow(project: Project, *steps: object, **extra_keys: object) -> Argv:
    """Writes a flow, and returns the command that runs it."""
    flow = {"name": "made", "steps": steps, **extra_keys}
    project.write("flows/made.yaml", json.dumps(flow, indent=1))
    return project.build_run_command("made")


def build_loop(count: int, *steps: object, **extra_keys: object) -> object:
    return {"id": "each", "for_each": {"over": f"[range({count})]", "steps": steps, **extra_keys}}
