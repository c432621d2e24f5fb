"""Converts a user's `Selection` to one erasure plan per space."""

from datetime import datetime
from functools import partial
from typing import Annotated, Self
from uuid import UUID

from django.db.models import Q
from pydantic import Field, StrictBool, model_validator

from accounts import scope
from accounts.error_codes import ErrorCode
from accounts.errors import NotFound
from accounts.scope import Actor, Spaces
from memory.erasure import echoes, semantic_search
from memory.erasure.description_matching import DescriptionMatcher
from memory.erasure.plan import Plan
from memory.erasure.plan_builder import PlanBuilder
from memory.inputs import Input, Phrase, SessionName, Timestamp
from memory.models import Chunk, File, Message, Session, Statement

_Ids = Annotated[list[UUID], Field(max_length=1000)]


class Selection(Input):
    """Give one of: `query`; `facts` and `chunks`; `session`; `since` and `until`; `everything`."""

    query: Phrase | None = Field(None, description="A description, or words that were said.")
    facts: _Ids = []
    chunks: _Ids = []
    session: SessionName | None = None
    since: Timestamp | None = None
    until: Timestamp | None = None
    everything: StrictBool = False
    space: UUID | None = Field(None, description="By default your private space for a session, and all otherwise.")

    @model_validator(mode="after")
    def _require_one_selector(self) -> Self:
        selectors = [self.query, self.facts or self.chunks, self.session, self.since or self.until, self.everything]
        if sum(map(bool, selectors)) != 1:
            raise ValueError("give exactly one of: query; facts or chunks; session; since or until; everything")
        return self


def build_plans(actor: Actor, selection: Selection) -> list[Plan]:
    description = DescriptionMatcher(selection.query) if selection.query else None
    with scope.user_scope(actor) as spaces:
        searches = {
            space_id: PlanBuilder(spaces.keys[space_id], actor.user_id)
            for space_id in spaces.get_writable_ids(selection.space)
        }
        if selection.session:
            _add_session_to_plan(spaces, searches, selection.session, selection.space)
        elif selection.facts or selection.chunks:
            _add_items_to_plans(spaces, searches, selection)
        else:
            for search in searches.values():
                if description:
                    search.add_description_matches(description)
                else:
                    _add_time_range_to_plan(
                        search, actor.localize_time(selection.since), actor.localize_time(selection.until)
                    )
    return finalize_plans(actor, list(searches.values()), description)


def finalize_plans(
    actor: Actor, searches: list[PlanBuilder], description: DescriptionMatcher | None = None
) -> list[Plan]:
    open_scope = partial(scope.user_scope, actor)
    if description:
        semantic_search.add_semantic_matches(open_scope, searches, description)
    echoes.add_echoes_to_plans(open_scope, searches)
    with open_scope():
        for search in searches:
            search.retain_colocated_facts()
    return [search.plan for search in searches if search.plan != Plan(space=search.plan.space)]


def _add_session_to_plan(spaces: Spaces, searches: dict[UUID, PlanBuilder], name: str, space: UUID | None) -> None:
    """Adds the whole session if the actor owns the space, and otherwise only the actor's messages."""
    keys = spaces.get_writable_keys(space)
    session = Session.objects.filter(space_id=keys.space_id, name_digest=keys.compute_digest("session", name)).first()
    if session is None:
        raise NotFound(ErrorCode.SESSION_NOT_FOUND)
    if spaces.is_owner(keys.space_id):
        searches[keys.space_id] = PlanBuilder(keys, None)
    file_session_ids = File.objects.filter(space_id=keys.space_id, attached_in=session.name_digest).values_list(
        "session_id", flat=True
    )
    searches[keys.space_id].add_messages(
        Message.objects.filter(session_id__in=[session.id, *filter(None, file_session_ids)])
    )
    searches[keys.space_id].add_unprocessed_files(File.objects.filter(attached_in=session.name_digest))
    searches[keys.space_id].plan.closing.add(session.id)


def _add_items_to_plans(spaces: Spaces, searches: dict[UUID, PlanBuilder], selection: Selection) -> None:
    space_filter = Q(space_id__in=spaces.get_readable_ids(selection.space))
    facts = Statement.objects.filter(space_filter, fact_id__in=selection.facts).values_list(
        "fact_id", "space_id", "author_id"
    )
    chunks = Chunk.objects.filter(space_filter, id__in=selection.chunks).values_list("id", "space_id", "author_id")
    for kind, requested_ids, rows in (("fact", selection.facts, set(facts)), ("chunk", selection.chunks, set(chunks))):
        if {item_id for item_id, _, _ in rows} != set(requested_ids):
            raise NotFound(ErrorCode.FACT_NOT_FOUND) if kind == "fact" else NotFound(ErrorCode.CHUNK_NOT_FOUND)
        for space_id, author_id in {(space_id, author_id) for _, space_id, author_id in rows}:
            search = searches[spaces.get_erasable_keys(space_id, author_id=author_id).space_id]
            item_ids = [item_id for item_id, *owner in rows if item_id and owner == [space_id, author_id]]
            search.add_facts(item_ids) if kind == "fact" else search.add_chunks(item_ids)


def _add_time_range_to_plan(search: PlanBuilder, since: datetime | None, until: datetime | None) -> None:
    def build_range_filter(column: str) -> Q:
        return Q(**{f"{column}__{lookup}": bound for lookup, bound in (("gte", since), ("lt", until)) if bound})

    search.add_messages(Message.objects.filter(build_range_filter("at")))
    search.add_unprocessed_files(File.objects.filter(build_range_filter("created_at")))
    search.add_statements(Statement.objects.filter(build_range_filter("created_at"), message_id=None))
