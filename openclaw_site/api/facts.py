from uuid import UUID

from pydantic import Field
from rest_framework.views import APIView

from accounts.scope import Actor
from memory.editing import facts
from memory.editing.facts import FactChanges, NewFact
from memory.erasure import requests
from memory.erasure.planner import Selection
from memory.facts import queries
from memory.facts.queries import Fact
from memory.inputs import Input, Timestamp
from memory.paging import Page
from openclaw_site.api.operations import PageResponse, SpacePageQuery, declare_operation


class FactFilter(SpacePageQuery):
    as_of: Timestamp | None = None


class Restoration(Input):
    version: int | None = Field(None, ge=1, strict=True, description="By default, the last version that ended.")


class FactListView(APIView):
    @declare_operation("list_facts", query=FactFilter, response_model=PageResponse[Fact])
    def get(self, actor: Actor, query: FactFilter) -> Page[Fact]:
        """The facts that hold now, or that held at `as_of`, newest first."""
        return queries.list_facts(actor, **dict(query))

    @declare_operation("add_fact", body=NewFact, response_model=Fact, status=201)
    def post(self, actor: Actor, body: NewFact) -> Fact:
        """State a fact. If its predicate holds one value, the old value becomes history."""
        return facts.add_fact(actor, fact=body)


class FactDetailView(APIView):
    @declare_operation("get_fact", response_model=Fact)
    def get(self, actor: Actor, fact_id: UUID) -> Fact:
        """A fact's latest version."""
        return queries.get_fact(actor, fact_id=fact_id)

    @declare_operation("change_fact", body=FactChanges, response_model=Fact)
    def patch(self, actor: Actor, fact_id: UUID, body: FactChanges) -> Fact:
        """Correct, pin or set an expiry. A new subject or predicate ends this fact and returns another."""
        return facts.edit_fact(actor, fact_id=fact_id, changes=body)

    @declare_operation("erase_fact", status=204)
    def delete(self, actor: Actor, fact_id: UUID) -> None:
        """Erase a fact with all its versions, the words that stated it and the replies' echoes of it."""
        requests.erase_selection(actor, Selection(facts=[fact_id]))


class FactVersionListView(APIView):
    @declare_operation("list_versions", response_model=PageResponse[Fact])
    def get(self, actor: Actor, fact_id: UUID) -> Page[Fact]:
        """A fact's versions, oldest first."""
        return Page(queries.list_fact_versions(actor, fact_id=fact_id), cursor=None)


class FactRestoreView(APIView):
    @declare_operation("restore_fact", body=Restoration, response_model=Fact)
    def post(self, actor: Actor, fact_id: UUID, body: Restoration) -> Fact:
        """Make an earlier version current again, as a new version."""
        return facts.restore_fact_version(actor, fact_id=fact_id, version=body.version)
