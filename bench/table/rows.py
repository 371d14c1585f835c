"""Each row of the table, with its size and target."""

from functools import partial

from .browser import setup_browser_lookup, setup_verify_price
from .comparison import Row
from .live import setup_many_gets, setup_many_posts, setup_single_get
from .traffic import setup_check, setup_diff, setup_record_under_load
from .verify import setup_verify_calls, setup_verify_fixtures

DIFF_TITLE = "`traffic diff`, {:,} exchanges"
CHECK_TITLE = "`traffic check --base`, {:,}"

ROWS = {
    "verify-price": Row("Verify the price fixture", 1, setup_verify_price, runs=11, min_ratio=100),
    "verify-calls": Row("Verify {:,} http calls", 1000, setup_verify_calls, runs=7, min_ratio=30),
    "verify-fixtures": Row(
        "Verify {:,} fixtures", 1000, setup_verify_fixtures, runs=11, max_ms_per_item=1
    ),
    "get-one": Row("One GET", 1, setup_single_get, runs=51, min_ratio=2),
    "get-sequential": Row(
        "{:,} sequential GETs",
        1000,
        partial(setup_many_gets, concurrency=1),
        runs=21,
        min_ratio=1.5,
    ),
    "get-parallel": Row(
        "{:,} GETs, 10 at a time",
        1000,
        partial(setup_many_gets, concurrency=10),
        runs=21,
        min_ratio=1.5,
    ),
    "post": Row("{:,} durable POSTs", 1000, setup_many_posts, runs=5, min_ratio=5),
    "browser-cold": Row("A cold browser lookup", 1, setup_browser_lookup, runs=11, min_ratio=3),
    "browser-many": Row(
        "{:,} lookups in one browser", 50, setup_browser_lookup, runs=3, min_ratio=3
    ),
    "diff-plain": Row(
        DIFF_TITLE, 20_000, partial(setup_diff, volatile=False), runs=5, min_ratio=10, max_mib=100
    ),
    "diff-volatile": Row(
        f"{DIFF_TITLE}, volatile",
        20_000,
        partial(setup_diff, volatile=True),
        runs=5,
        min_ratio=10,
        max_mib=100,
    ),
    "large-diff-plain": Row(
        DIFF_TITLE,
        200_000,
        partial(setup_diff, volatile=False, peer_runs=1),
        runs=3,
        min_ratio=10,
        max_mib=200,
    ),
    "large-diff-volatile": Row(
        f"{DIFF_TITLE}, volatile",
        200_000,
        partial(setup_diff, volatile=True, peer_runs=1),
        runs=3,
        min_ratio=10,
        max_mib=200,
    ),
    "check-sequential": Row(
        f"{CHECK_TITLE} sequential requests",
        20_000,
        partial(setup_check, concurrency=1),
        runs=3,
        min_ratio=3,
        max_mib=200,
    ),
    "check-parallel": Row(
        f"{CHECK_TITLE} requests, 16 at a time",
        20_000,
        partial(setup_check, concurrency=16),
        runs=3,
        min_ratio=3,
        max_mib=200,
    ),
    "record": Row(
        "`traffic record` under `wrk` for {} s",
        3,
        setup_record_under_load,
        runs=3,
        min_ratio=2,
        is_rate=True,
    ),
}
