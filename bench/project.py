"""A temporary project directory in which the programs of one row run."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import process
from .process import Argv, CommandOutput, Sample, assert_equal

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
PEERS = ROOT / "target/bench-peers"

# Runs the workload once and checks its output. The argument enables peak memory measurement.
Trial = Callable[[bool], Sample]
Check = Callable[[CommandOutput], object]


@dataclass
class Project:
    binary: Path
    directory: Path
    env: dict[str, str]
    cleanup: ExitStack

    def write(self, name: str, text: str) -> Path:
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def read(self, name: str) -> str:
        return (self.directory / name).read_text()

    def run(
        self,
        argv: Argv,
        exit_code: int = 0,
        measure_memory: bool = False,
        include_children: bool = False,
    ) -> CommandOutput:
        return process.run_command(
            argv, self.directory, self.env, exit_code, measure_memory, include_children
        )

    def build_command(self, *arguments: str | int | Path) -> Argv:
        return [self.binary, *arguments]

    def build_run_command(self, name: str, **inputs: str | int) -> Argv:
        """Returns the command that runs flows/NAME.yaml."""
        return self.build_command(
            "run", f"flows/{name}.yaml", *(f"--input={k}={v}" for k, v in inputs.items())
        )

    def record(self, command: Argv, journal: str) -> CommandOutput:
        return self.run([*command, "--record-journal", journal])

    def create_trial(
        self,
        argv: Argv,
        check: Check,
        exit_code: int = 0,
        before: Callable[[], object] | None = None,
        uses_browser: bool = False,
    ) -> Trial:
        def run_trial(measure_memory: bool) -> Sample:
            if before:
                before()
            result = self.run(argv, exit_code, measure_memory, include_children=uses_browser)
            check(result)
            if uses_browser:
                time.sleep(0.2)  # A browser that is still closing would slow the next trial.
            return Sample(result.seconds, result.peak_kib)

        return run_trial

    def create_verify_trial(self, journals: str) -> Trial:
        return self.create_trial(
            self.build_command("replay", journals, "--verify"), assert_no_output
        )


def expect_json_output(expected: object) -> Check:
    return lambda result: assert_equal("the output", json.loads(result.stdout), expected)


def assert_no_output(result: CommandOutput) -> None:
    assert_equal("the output", result.stdout, "")


def assert_contains(text: str, *substrings: str) -> None:
    assert_equal("missing substrings", [part for part in substrings if part not in text], [])


@contextmanager
def create_temporary_project(binary: Path) -> Iterator[Project]:
    # Under target/, since the system temporary directory may be a tmpfs, where fsync is free.
    with (
        tempfile.TemporaryDirectory(prefix="bench-", dir=ROOT / "target") as directory,
        ExitStack() as cleanup,
    ):
        # Do not pass the caller's proxy variables, API keys or settings to the measured programs.
        inherited_names = ("PATH", "HOME", "LANG", "TMPDIR")
        env = {name: os.environ[name] for name in inherited_names if name in os.environ}
        project = Project(binary, Path(directory), env, cleanup)
        project.write("browserflow.toml", "")
        for flows in (ROOT / "flows", BENCH / "flows"):
            shutil.copytree(flows, project.directory / "flows", dirs_exist_ok=True)
        yield project
