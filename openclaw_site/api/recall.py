from pydantic import BaseModel, Field, StrictBool
from rest_framework.views import APIView

from accounts.scope import Actor
from memory.inputs import Text, Timestamp
from memory.retrieval import search
from memory.retrieval.ranking import MemoryKind
from memory.retrieval.results import Memory
from openclaw_site.api.operations import SpaceInput, declare_operation


class Question(SpaceInput):
    query: Text
    limit: int = Field(10, ge=1, le=200, strict=True)
    max_tokens: int | None = Field(
        None, ge=1, le=10**9, strict=True, description="The most that the results' text may add up to."
    )
    kinds: list[MemoryKind] = Field(["fact", "chunk"], min_length=1, max_length=10)
    at: Timestamp | None = Field(None, description="When the question is asked.")
    rerank: StrictBool | None = Field(None, description="Have the model pick the useful few of the best 20.")
    explain: StrictBool = False
    browsing: StrictBool = Field(False, description="Count no result as used, and leave archived ones archived.")


class Recalled(BaseModel):
    results: list[Memory]


class RecallView(APIView):
    @declare_operation("recall", body=Question, response_model=Recalled)
    def post(self, actor: Actor, body: Question) -> Recalled:
        """Search your facts and chunks, best first."""
        return Recalled(results=search.recall_memories(actor, **dict(body)))
