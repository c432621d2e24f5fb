from uuid import UUID

from django.http import StreamingHttpResponse
from rest_framework.views import APIView

from accounts.scope import Actor
from memory.attachments import files
from memory.attachments.files import Attachment, AttachmentOptions
from memory.blobs import Upload
from memory.paging import Page
from openclaw_site import uploads
from openclaw_site.api.operations import PageResponse, SpacePageQuery, declare_operation


class AttachmentListView(APIView):
    @declare_operation("list_attachments", query=SpacePageQuery, response_model=PageResponse[Attachment])
    def get(self, actor: Actor, query: SpacePageQuery) -> Page[Attachment]:
        """Your files, newest first."""
        return files.list_attachments(actor, **dict(query))

    @declare_operation("attach", upload=AttachmentOptions, response_model=Attachment, status=202)
    def post(self, actor: Actor, upload: Upload, body: AttachmentOptions) -> Attachment:
        """Remember a file or picture. Once its state is `done`, its words can be recalled."""
        return files.attach_upload(actor, upload, body)


class AttachmentDetailView(APIView):
    @declare_operation("get_attachment", response_model=Attachment)
    def get(self, actor: Actor, attachment_id: UUID) -> Attachment:
        """A file's state, and why it failed if it did."""
        return files.get_attachment(actor, attachment_id=attachment_id)

    @declare_operation("erase_attachment", status=204)
    def delete(self, actor: Actor, attachment_id: UUID) -> None:
        """Erase a file, its words and the replies' echoes of them."""
        files.erase_attachment(actor, attachment_id=attachment_id)


class AttachmentContentView(APIView):
    @declare_operation("download_attachment", extra_responses={(200, "application/octet-stream"): bytes})
    def get(self, actor: Actor, attachment_id: UUID) -> StreamingHttpResponse:
        """The file as it was uploaded."""
        return uploads.create_attachment_response(actor, attachment_id)
