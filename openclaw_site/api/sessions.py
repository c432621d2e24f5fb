from rest_framework.views import APIView

from accounts.scope import Actor
from memory import sessions
from memory.erasure import requests
from memory.erasure.planner import Selection
from memory.inputs import Input, SessionName, validate_input
from memory.paging import Page
from memory.sessions import SessionChanges, StoredMessage, StoredSession
from openclaw_site.api.operations import PageResponse, SpaceInput, SpacePageQuery, declare_operation


class _SessionNameInput(Input):
    session: SessionName


class SessionListView(APIView):
    @declare_operation("list_sessions", query=SpacePageQuery, response_model=PageResponse[StoredSession])
    def get(self, actor: Actor, query: SpacePageQuery) -> Page[StoredSession]:
        """Your sessions, newest first."""
        return sessions.list_sessions(actor, **dict(query))


class SessionDetailView(APIView):
    @declare_operation("get_session", query=SpaceInput, response_model=StoredSession)
    def get(self, actor: Actor, session: str, query: SpaceInput) -> StoredSession:
        """A session, with the summary of the turns that have left its window."""
        return sessions.get_session(actor, session=session, space=query.space)

    @declare_operation("change_session", query=SpaceInput, body=SessionChanges, response_model=StoredSession)
    def patch(self, actor: Actor, session: str, query: SpaceInput, body: SessionChanges) -> StoredSession:
        """Give a session a title, or put its coming turns off the record."""
        name = validate_input(_SessionNameInput, {"session": session}).session
        return sessions.update_session(actor, session=name, changes=body, space=query.space)

    @declare_operation("erase_session", query=SpaceInput, status=204)
    def delete(self, actor: Actor, session: str, query: SpaceInput) -> None:
        """Erase a session, and the chunks and facts that came from it."""
        requests.erase_selection(actor, Selection.model_construct(session=session, space=query.space))


class SessionMessageListView(APIView):
    @declare_operation("list_messages", query=SpacePageQuery, response_model=PageResponse[StoredMessage])
    def get(self, actor: Actor, session: str, query: SpacePageQuery) -> Page[StoredMessage]:
        """A session's messages, oldest first."""
        return sessions.list_messages(actor, session=session, **dict(query))
