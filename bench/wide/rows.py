"""Each row of the wide benchmark, with its full size."""

from . import data, journals, mcp, outbound, steps, traffic
from .job import Row

ROWS = {
    "long-flow": Row(2000, "steps", data.generate_long_flow_jobs),
    "long-run": Row(100_000, "calls", journals.generate_long_run_jobs),
    "store": Row(10_000, "runs", journals.generate_store_jobs),
    "json": Row(50_000, "KB", data.generate_json_jobs),
    "page": Row(5000, "KB", data.generate_page_jobs),
    "csv": Row(1_000_000, "rows", data.generate_csv_jobs),
    "secrets": Row(100, "secrets", data.generate_secret_jobs),
    "reordered-output": Row(100_000, "items", data.generate_reordered_output_jobs),
    "reordered-body": Row(100_000, "items", traffic.generate_reordered_body_jobs),
    "snapshots": Row(20_000, "requests", traffic.generate_snapshot_jobs),
    "outbound": Row(10_000, "requests", outbound.generate_outbound_jobs),
    "mcp": Row(20_000, "requests", mcp.generate_mcp_jobs),
    "steps-pure": Row(50_000, "steps", steps.generate_pure_step_jobs),
    "steps-reading": Row(20_000, "steps", steps.generate_read_step_jobs),
    "steps-ai": Row(5000, "steps", steps.generate_ai_step_jobs),
    "steps-waiting": Row(2000, "steps", steps.generate_blocking_step_jobs),
    "steps-browser": Row(100, "steps", steps.generate_browser_step_jobs),
}
