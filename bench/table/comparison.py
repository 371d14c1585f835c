"""The subjects and performance targets of one table row."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..process import Argv
from ..project import BENCH, PEERS, Project, Trial, assert_no_output
from ..timing import Subject

HURL = PEERS / "bin/hurl"
ECHOPROOF = PEERS / "bin/echoproof"


@dataclass
class Comparison:
    browserflow: Trial
    # `Row.min_ratio` applies to the first peer.
    peers: list[Subject] = field(default_factory=list)
    lower_bound: Subject | None = None
    # Maps the description of each additional target to whether it is met.
    extra_targets: dict[str, bool] = field(default_factory=dict)


@dataclass
class Row:
    title: str
    size: int
    setup: Callable[[Project, int], Comparison]
    runs: int
    min_ratio: float | None = None
    max_mib: int | None = None
    max_ms_per_item: float | None = None
    # The samples are seconds per request, and are printed as requests per second.
    is_rate: bool = False


def build_python_peer_command(script: str, *arguments: str | int) -> Argv:
    return [PEERS / "venv/bin/python", BENCH / "peers" / script, *arguments]


def create_noop_subject(project: Project) -> Subject:
    return Subject(
        "an empty process", project.create_trial(["/bin/true"], assert_no_output)
    )
