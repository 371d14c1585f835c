"""Benchmarks browserflow against its peers, and checks each row against its target."""

from pathlib import Path

from .. import report
from ..process import ROW_ERRORS
from ..project import PEERS, create_temporary_project
from ..timing import Subject, run_interleaved
from .comparison import Comparison, Row
from .rows import ROWS

__all__ = ["ROWS", "measure"]

QUICK_SIZE_DIVISOR = 20
QUICK_MAX_SIZE = 2000


def run_benchmarks(binary: Path, names: list[str], runs: int | None, quick: bool) -> bool:
    print(f"Peers: {', '.join((PEERS / 'versions').read_text().splitlines())}.\n")
    report.print_header("Work", "browserflow", "Peer", "Ratio", "Floor", "Target", "Met")
    passed = True
    for name in names:
        row = ROWS[name]
        size = min(max(row.size // QUICK_SIZE_DIVISOR, 1), QUICK_MAX_SIZE) if quick else row.size
        try:
            with create_temporary_project(binary) as project:
                comparison = row.setup(project, size)
                browserflow = Subject("browserflow", comparison.browserflow)
                subjects = [browserflow, *comparison.peers, *filter(None, [comparison.lower_bound])]
                run_interleaved(subjects, runs or (1 if quick else row.runs), warm_up=not quick)
            passed &= print_result(row, size, browserflow, comparison, quick)
        except ROW_ERRORS as error:
            report.print_row(row.title.format(size), *[""] * 5, report.report_failure(name, error))
            passed = False
    return passed


def format_measurements(subject: Subject, is_rate: bool) -> str:
    format_value = (lambda seconds: f"{1 / seconds:,.0f}/s") if is_rate else report.format_duration
    low, high = sorted([min(subject.seconds), max(subject.seconds)], reverse=is_rate)
    runs = len(subject.seconds)
    spread = f"{format_value(low)} to {format_value(high)}, {runs} runs" if runs > 1 else "1 run"
    return ", ".join(
        filter(
            None,
            [
                f"**{format_value(subject.median)}** ({spread})",
                report.format_memory(subject.peak_kib),
            ],
        )
    )


def evaluate_targets(
    row: Row, size: int, browserflow: Subject, comparison: Comparison
) -> dict[str, bool]:
    target_results = {}
    if row.min_ratio:
        target_results[f"{row.min_ratio:g}x"] = (
            comparison.peers[0].median / browserflow.median >= row.min_ratio
        )
    if row.max_mib:
        target_results[f"under {row.max_mib} MiB"] = (
            browserflow.peak_kib is not None and browserflow.peak_kib < row.max_mib * 1024
        )
    if row.max_ms_per_item:
        target_results[f"under {row.max_ms_per_item:g} ms each"] = (
            browserflow.median * 1000 / size < row.max_ms_per_item
        )
    return target_results | comparison.extra_targets


def print_result(
    row: Row, size: int, browserflow: Subject, comparison: Comparison, quick: bool
) -> bool:
    target_results = evaluate_targets(row, size, browserflow, comparison)
    missed = [target for target in target_results if not target_results[target]]
    lower_bound = comparison.lower_bound
    report.print_row(
        row.title.format(size),
        format_measurements(browserflow, row.is_rate),
        "<br>".join(
            f"{peer.name}: {format_measurements(peer, row.is_rate)}" for peer in comparison.peers
        ),
        "<br>".join(
            f"{report.format_number(peer.median / browserflow.median)}x"
            for peer in comparison.peers
        ),
        f"{lower_bound.name}: {format_measurements(lower_bound, row.is_rate)}"
        if lower_bound
        else "",
        ", ".join(target_results),
        "not checked" if quick else f"**no**: {', '.join(missed)}" if missed else "yes",
    )
    return quick or not missed
