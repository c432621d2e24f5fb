from pydantic import Field, StrictBool
from rest_framework.views import APIView

from accounts import audit, users
from accounts.scope import Actor
from memory import overview
from memory.erasure import account
from memory.inputs import Input, Name
from memory.overview import Overview
from memory.paging import Page
from openclaw_site.api.operations import PageResponse, declare_operation


class Preferences(Input):
    timezone: Name | None = None
    paused: StrictBool | None = Field(None, description="While paused, every turn is off the record.")


class AccountDeletionQuery(Input):
    leave_contributions: bool = Field(False, description="Let shared spaces keep what you said in them.")


class CurrentUserView(APIView):
    @declare_operation("get_me", response_model=Overview)
    def get(self, actor: Actor) -> Overview:
        """Who you are, and how much is remembered. `pending_jobs` is 0 once all you sent is processed."""
        return overview.get_overview(actor)

    @declare_operation("change_me", body=Preferences, response_model=Overview)
    def patch(self, actor: Actor, body: Preferences) -> Overview:
        """Change your time zone, or pause and resume memory."""
        return overview.get_overview(users.update_preferences(actor, **dict(body)))

    @declare_operation("delete_me", query=AccountDeletionQuery, status=204)
    def delete(self, actor: Actor, query: AccountDeletionQuery) -> None:
        """Delete your account, with its memory and its key. This cannot be undone."""
        account.delete_account(actor, **dict(query))


class AuditEventListView(APIView):
    @declare_operation("list_events", response_model=PageResponse[audit.Event])
    def get(self, actor: Actor) -> Page[audit.Event]:
        """What has been done to your data, newest first."""
        return Page(audit.list_events(actor), cursor=None)
