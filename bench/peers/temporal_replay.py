# mypy: disable-error-code="import-not-found, untyped-decorator"
"""Replays a history of activities with Temporal's Replayer: temporal_replay.py API COUNT.

Prints the workflow's result, and the seconds that the replay alone took in a warm process.
"""

import asyncio
import json
import sys
import time
from datetime import UTC, datetime, timedelta
from typing import Any

from temporalio import workflow
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import WorkflowHistory
from temporalio.converter import DataConverter
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

api, count = sys.argv[1], int(sys.argv[2])
results: list[list[float]] = []


@workflow.defn
class GetMany:
    @workflow.run
    async def run(self, call_count: int) -> list[float]:
        prices = []
        for number in range(call_count):
            item = await workflow.execute_activity(
                "get", f"{api}/items/{number}", start_to_close_timeout=timedelta(seconds=30)
            )
            prices.append(item["price"])
        results.append(prices)
        return prices


def build_history(call_count: int) -> Any:
    """Returns the events that a server stores for a run of GetMany."""
    events: list[Any] = []

    def encode_payloads(value: object) -> object:
        return {"payloads": DataConverter.default.payload_converter.to_payloads([value])}

    def add_event(kind: str, **attributes: object) -> int:
        event = HistoryEvent(
            event_id=len(events) + 1,
            event_type=f"EVENT_TYPE_{kind.upper()}",
            **{f"{kind}_event_attributes": attributes},
        )
        event.event_time.FromDatetime(datetime(2026, 3, 9, tzinfo=UTC))
        events.append(event)
        return len(events)

    def add_workflow_task() -> int:
        scheduled = add_event("workflow_task_scheduled", attempt=1)
        started = add_event("workflow_task_started", scheduled_event_id=scheduled)
        return add_event(
            "workflow_task_completed", scheduled_event_id=scheduled, started_event_id=started
        )

    add_event(
        "workflow_execution_started",
        workflow_type={"name": "GetMany"},
        task_queue={"name": "bench"},
        input=encode_payloads(call_count),
        original_execution_run_id=f"run-{call_count}",
        attempt=1,
    )
    for number in range(call_count):
        scheduled = add_event(
            "activity_task_scheduled",
            workflow_task_completed_event_id=add_workflow_task(),
            activity_id=str(number + 1),
            activity_type={"name": "get"},
            input=encode_payloads(f"{api}/items/{number}"),
        )
        item = {"id": number, "name": f"Item {number}", "price": number + 0.5, "in_stock": True}
        add_event(
            "activity_task_completed",
            scheduled_event_id=scheduled,
            started_event_id=add_event(
                "activity_task_started", scheduled_event_id=scheduled, attempt=1
            ),
            result=encode_payloads(item),
        )
    add_event("workflow_execution_completed", workflow_task_completed_event_id=add_workflow_task())
    return WorkflowHistory("bench", events)


async def main() -> None:
    replayer = Replayer(workflows=[GetMany], workflow_runner=UnsandboxedWorkflowRunner())
    await replayer.replay_workflow(build_history(1))
    history = build_history(count)
    started = time.perf_counter()
    await replayer.replay_workflow(history)
    print(json.dumps({"seconds": time.perf_counter() - started, "prices": results[-1]}))


asyncio.run(main())
