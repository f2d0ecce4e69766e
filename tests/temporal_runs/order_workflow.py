"""An app's own workflow, with a run as its child."""

from temporalio import workflow

from toolwire.temporal import RunReference, RunSummary, execute_child_run


@workflow.defn
class OrderWorkflow:
    @workflow.run
    async def execute(self, reference: RunReference) -> RunSummary:
        return await execute_child_run("shop", reference)
