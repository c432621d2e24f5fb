from uuid import UUID

from django.http import StreamingHttpResponse
from pydantic import Field
from rest_framework.views import APIView

from accounts.scope import Actor
from memory.blobs import Upload
from memory.inputs import Input
from memory.paging import Page
from memory.transfer import imports
from memory.transfer.imports import ImportStatus
from openclaw_site import uploads
from openclaw_site.api.operations import PageQuery, PageResponse, SpaceInput, declare_operation


class Allowance(Input):
    calls: int = Field(ge=0, strict=True, description="At least the import's `model_calls`.")


class ImportListView(APIView):
    @declare_operation("list_imports", query=PageQuery, response_model=PageResponse[ImportStatus])
    def get(self, actor: Actor, query: PageQuery) -> Page[ImportStatus]:
        """Your imports, newest first."""
        return imports.list_imports(actor, **dict(query))

    @declare_operation("start_import", upload=SpaceInput, response_model=ImportStatus, status=202)
    def post(self, actor: Actor, upload: Upload, body: SpaceInput) -> ImportStatus:
        """Import a ChatGPT, Claude or mem0 export, Markdown notes, JSON Lines of messages, or our own export."""
        return imports.start_import(actor, upload, space=body.space)


class ImportDetailView(APIView):
    @declare_operation("get_import", response_model=ImportStatus)
    def get(self, actor: Actor, import_id: UUID) -> ImportStatus:
        """An import's progress, counts and errors."""
        return imports.get_import_status(actor, import_id=import_id)

    @declare_operation("undo_import", status=204)
    def delete(self, actor: Actor, import_id: UUID) -> None:
        """Erase all that an import brought. The same file can be imported again."""
        imports.undo_import(actor, import_id=import_id)


class ImportCancelView(APIView):
    @declare_operation("cancel_import", response_model=ImportStatus)
    def post(self, actor: Actor, import_id: UUID) -> ImportStatus:
        """Stop an import, or the model's work on it. What it has brought stays."""
        return imports.cancel_import(actor, import_id=import_id)


class ImportExtractView(APIView):
    @declare_operation("extract_from_import", body=Allowance, response_model=ImportStatus, status=202)
    def post(self, actor: Actor, import_id: UUID, body: Allowance) -> ImportStatus:
        """Have the model take facts from an import. Until you ask, only the rules read it."""
        return imports.start_fact_extraction(actor, import_id=import_id, calls=body.calls)


class ExportView(APIView):
    @declare_operation("export", extra_responses={(200, "application/zip"): bytes})
    def get(self, actor: Actor) -> StreamingHttpResponse:
        """All that you contributed, as a ZIP that `/imports` takes back."""
        return uploads.create_export_response(actor)
