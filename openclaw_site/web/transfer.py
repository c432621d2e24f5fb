"""Views for imports, exports and attachments."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse, JsonResponse, StreamingHttpResponse
from django.utils.translation import gettext as _

from accounts.scope import Actor
from memory.attachments import files
from memory.attachments.files import AttachmentOptions
from memory.inputs import Input
from memory.providers import chat_model
from memory.transfer import import_jobs, imports
from openclaw_site import uploads
from openclaw_site.failures import localize_error
from openclaw_site.web.pages import ListParams, build_url, parse_form, redirect_to, render_page

_PAGE_SIZE = 30


class _ExtractionForm(Input):
    calls: int


def show_imports_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    import_statuses = imports.list_imports(actor, cursor=None, limit=_PAGE_SIZE).results
    context = {
        "busy": any(import_status.state in import_jobs.UNFINISHED_STATES for import_status in import_statuses),
        "has_model": chat_model.is_memory_model_enabled(),
    }
    return render_page(
        request, actor, "account/imports.html", "settings", tab="imports", imports=import_statuses, **context
    )


def start_import(request: HttpRequest, actor: Actor) -> HttpResponse:
    with uploads.receive_upload(request, actor) as upload:
        imports.start_import(actor, upload, space=parse_form(ListParams, request.POST).space)
    return redirect_to(request, build_url("imports"))


def cancel_import(request: HttpRequest, actor: Actor, import_id: UUID) -> HttpResponse:
    imports.cancel_import(actor, import_id=import_id)
    return redirect_to(request, build_url("imports"))


def undo_import(request: HttpRequest, actor: Actor, import_id: UUID) -> HttpResponse:
    imports.undo_import(actor, import_id=import_id)
    return redirect_to(request, build_url("imports"))


def start_fact_extraction(request: HttpRequest, actor: Actor, import_id: UUID) -> HttpResponse:
    imports.start_fact_extraction(actor, import_id=import_id, calls=parse_form(_ExtractionForm, request.POST).calls)
    return redirect_to(request, build_url("imports"), _("The model is reading it."))


def download_export(request: HttpRequest, actor: Actor) -> StreamingHttpResponse:
    return uploads.create_export_response(actor)


def show_files_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    params = parse_form(ListParams, request.GET)
    file_page = files.list_attachments(actor, limit=_PAGE_SIZE, **dict(params))
    context = {
        "rows": file_page.results,
        "busy": any(file.state in import_jobs.UNFINISHED_STATES for file in file_page.results),
        "more": file_page.cursor and build_url("files", space=params.space, cursor=file_page.cursor),
    }
    return render_page(request, actor, "memory/files.html", "history", tab="files", chosen=params.space, **context)


def upload_attachment(request: HttpRequest, actor: Actor) -> HttpResponse:
    with uploads.receive_upload(request, actor) as upload:
        options = parse_form(AttachmentOptions, request.POST)
        options.caption = options.caption and options.caption.replace("\r\n", "\n")
        file = files.attach_upload(actor, upload, options)
    # The chat page polls the status until the file has been parsed.
    return (
        get_attachment_status(request, actor, file.id) if options.session else redirect_to(request, build_url("files"))
    )


def get_attachment_status(request: HttpRequest, actor: Actor, attachment_id: UUID) -> HttpResponse:
    file = files.get_attachment(actor, attachment_id=attachment_id)
    return JsonResponse(
        {
            "id": file.id,
            "done": file.state not in import_jobs.UNFINISHED_STATES,
            "error": " ".join(map(localize_error, file.errors)),
        }
    )


def download_attachment(request: HttpRequest, actor: Actor, attachment_id: UUID) -> StreamingHttpResponse:
    return uploads.create_attachment_response(actor, attachment_id)


def erase_attachment(request: HttpRequest, actor: Actor, attachment_id: UUID) -> HttpResponse:
    files.erase_attachment(actor, attachment_id=attachment_id)
    return redirect_to(request, build_url("files"), _("Forgotten."))
