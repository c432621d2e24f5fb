from uuid import UUID

from pydantic import Field
from rest_framework.views import APIView

from accounts.scope import Actor
from memory.erasure import requests
from memory.erasure.execution import Erased
from memory.erasure.planner import Selection
from memory.erasure.requests import Forgetting
from memory.inputs import Input
from openclaw_site.api.operations import declare_operation


class Confirmation(Input):
    keep: list[UUID] = Field([], max_length=10 * requests.MAX_PREVIEW_MATCHES, description="Matches to spare.")


class ForgetPreviewView(APIView):
    @declare_operation("preview_forgetting", body=Selection, response_model=Forgetting)
    def post(self, actor: Actor, body: Selection) -> Forgetting:
        """Show what forgetting something would erase. It erases nothing."""
        return requests.preview_erasure(actor, body)


class ForgetConfirmView(APIView):
    @declare_operation("confirm_forgetting", body=Confirmation, response_model=Erased)
    def post(self, actor: Actor, preview_id: UUID, body: Confirmation) -> Erased:
        """Erase what the preview showed, and everything made from it."""
        return requests.confirm_erasure(actor, preview_id=preview_id, keep=body.keep)
