"""Runs trials in interleaved order and aggregates their samples."""

import statistics
from dataclasses import dataclass, field

from .project import Trial

# Cold caches and memory measurement barely affect a first run this long, so it is a valid sample.
LONG_SECONDS = 1


@dataclass
class Subject:
    name: str
    trial: Trial
    max_runs: int | None = None
    seconds: list[float] = field(default_factory=list)
    peak_kib: int | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def run_interleaved(
    subjects: list[Subject], runs: int, warm_up: bool, repeat_long: bool = True
) -> None:
    for subject in subjects:
        first_sample = subject.trial(True)
        subject.peak_kib = first_sample.peak_kib
        is_long = first_sample.seconds > LONG_SECONDS
        if is_long or not warm_up:
            subject.seconds.append(first_sample.seconds)
        if is_long and not repeat_long:
            subject.max_runs = 1
    for iteration in range(runs):
        for subject in subjects if iteration % 2 else reversed(subjects):
            if len(subject.seconds) < (subject.max_runs or runs):
                subject.seconds.append(subject.trial(False).seconds)
