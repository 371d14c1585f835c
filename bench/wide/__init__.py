"""Times each job at full size and at a tenth of it, to detect superlinear growth."""

from pathlib import Path

from .. import report
from ..process import ROW_ERRORS
from ..project import create_temporary_project
from ..timing import Subject, run_interleaved
from .rows import ROWS

__all__ = ["ROWS", "measure"]

RUNS = 3
QUICK_SIZE_DIVISOR = 20
# The maximum time or memory ratio for 10x the input. It allows for sorting, caches and noise.
MAX_GROWTH_FACTOR = 15


def run_benchmarks(binary: Path, names: list[str], runs: int | None, quick: bool) -> bool:
    report.print_header(
        "Job",
        "Size",
        "Time",
        "Memory",
        "Time at a tenth",
        "Memory at a tenth",
        "Growth in time",
        "Growth in memory",
    )
    passed = True
    for name in names:
        row = ROWS[name]
        size = max(row.size // QUICK_SIZE_DIVISOR, 10) if quick else row.size
        try:
            with (
                create_temporary_project(binary) as large,
                create_temporary_project(binary) as small,
            ):
                pairs = zip(row.jobs(large, size), row.jobs(small, size // 10), strict=True)
                for (job, full_size), (_, tenth_size) in pairs:
                    passed &= compare_sizes(
                        Subject(job, full_size),
                        Subject(job, tenth_size),
                        f"{size:,} {row.unit}",
                        runs,
                        quick,
                    )
        except ROW_ERRORS as error:
            report.print_row(
                f"The rest of `{name}`", "", report.report_failure(name, error), *[""] * 5
            )
            passed = False
    return passed


def compare_sizes(
    full_size: Subject, tenth_size: Subject, size: str, runs: int | None, quick: bool
) -> bool:
    try:
        run_interleaved(
            [full_size, tenth_size],
            runs or (1 if quick else RUNS),
            warm_up=not quick,
            repeat_long=runs is not None,
        )
    except ROW_ERRORS as error:
        report.print_row(
            full_size.name, size, report.report_failure(full_size.name, error), *[""] * 5
        )
        return False
    growth_factors = [
        full_size.median / tenth_size.median,
        (full_size.peak_kib or 0) / (tenth_size.peak_kib or 1),
    ]
    report.print_row(
        full_size.name,
        size,
        *(
            cell
            for subject in (full_size, tenth_size)
            for cell in (
                report.format_duration(subject.median),
                report.format_memory(subject.peak_kib),
            )
        ),
        *(
            f"{growth:.1f}x" + " **over the limit**" * (growth > MAX_GROWTH_FACTOR)
            for growth in growth_factors
        ),
    )
    return quick or max(growth_factors) <= MAX_GROWTH_FACTOR
