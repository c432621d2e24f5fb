from pydantic import Field, StrictBool
from rest_framework.views import APIView

from accounts.scope import Actor
from memory.ingestion import pipeline
from memory.ingestion.pipeline import Receipt
from memory.inputs import MAX_BATCH, SessionName, Timestamp
from memory.messages.store import NewMessage
from openclaw_site.api.operations import SpaceInput, declare_operation


class Batch(SpaceInput):
    session: SessionName
    messages: list[NewMessage] = Field(min_length=1, max_length=MAX_BATCH)
    expires_at: Timestamp | None = None
    off_the_record: StrictBool = Field(False, description="Keep them in the window for an hour, and remember nothing.")


class MessageBatchView(APIView):
    @declare_operation("add_messages", body=Batch, response_model=Receipt, status=201)
    def post(self, actor: Actor, body: Batch) -> Receipt:
        """Store messages, all or none. One whose `id` you have already sent to this session is skipped."""
        return pipeline.add_messages(actor, **dict(body))
