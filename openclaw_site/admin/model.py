"""The admin page that configures and tests the chat model."""

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts import administration
from accounts.errors import ApplicationError
from memory.inputs import validate_input
from memory.providers import chat_model, chat_server
from memory.providers.chat_server import Server
from openclaw_site.admin.base import get_request_actor, render_admin_page
from openclaw_site.failures import localize_error


class _ChatServerForm(forms.Form):
    url = forms.CharField(
        label=_("Address"), help_text=_("Any OpenAI-compatible server, such as http://127.0.0.1:11434/v1")
    )
    model = forms.CharField(label=_("Model"))
    key = forms.CharField(
        label=_("Key"),
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=_("Stored encrypted. Leave it empty to keep the present one, if the address is the same."),
    )


def configure_chat_model(request: HttpRequest, site: admin.AdminSite) -> HttpResponse:
    administration.require_administrator(actor := get_request_actor(request))
    current_server = chat_server.get_current_server()
    if "disconnect" in request.POST:
        chat_server.set_server(actor, None)
        return redirect(request.path)
    form = _ChatServerForm(
        request.POST if "url" in request.POST else None,
        initial=current_server.model_dump(exclude={"key"}) if current_server else {},
    )
    supports_json = True
    try:
        if "test" in request.POST:
            supports_json = chat_model.probe_json_support(chat_model.require_server())
        elif form.is_valid():
            server = validate_input(Server, form.cleaned_data)
            # A stored key is never sent to a different URL.
            if current_server and current_server.url == server.url and not server.key:
                server = server.model_copy(update={"key": current_server.key})
            supports_json = chat_model.probe_json_support(server)
            chat_server.set_server(actor, server)
        if request.POST and not form.errors:
            messages.success(request, gettext("The model answered."))
            if not supports_json:
                messages.warning(
                    request, gettext("It did not answer in JSON, so it cannot extract facts or summarise.")
                )
            return redirect(request.path)
    except ApplicationError as error:
        messages.error(request, localize_error(error.detail))
    context = {
        "form": form,
        "present": current_server and current_server.model,
        "from_environment": bool(settings.LLM_URL),
    }
    return render_admin_page(site, request, "model", gettext("Chat model"), **context)
