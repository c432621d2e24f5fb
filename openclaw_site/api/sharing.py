from uuid import UUID

from rest_framework.views import APIView

from accounts.scope import Actor
from memory.flags import review_queue
from memory.inputs import Input, Phrase
from memory.models import Flag
from memory.retrieval.ranking import MemoryKind
from memory.sharing import item_sharing
from openclaw_site.api.operations import declare_operation


class _ItemReference(Input):
    kind: MemoryKind
    id: UUID


class Sharing(_ItemReference):
    space: UUID


class Complaint(_ItemReference):
    reason: Phrase


class ShareView(APIView):
    @declare_operation("share", body=Sharing, response_model=item_sharing.Shared, status=201)
    def post(self, actor: Actor, body: Sharing) -> item_sharing.Shared:
        """Copy a fact or chunk of yours into another space. Forgetting it erases the copy too."""
        return item_sharing.share_item(actor, kind=body.kind, item_id=body.id, space=body.space)


class ReportView(APIView):
    @declare_operation("report", body=Complaint, response_model=review_queue.FlagReport, status=201)
    def post(self, actor: Actor, body: Complaint) -> review_queue.FlagReport:
        """Send a fact or chunk to the moderators, who can then read it."""
        return review_queue.report_item(actor, kind=Flag.Kind(body.kind), item_id=body.id, reason=body.reason)
