"""Custom template tags and filters."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from django import template
from django.template.defaulttags import CsrfTokenNode
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _

from openclaw_site.failures import localize_error

register = template.Library()
register.filter("localize_error", localize_error)


@cache
def _get_markdown_parser() -> Any:
    from markdown_it import MarkdownIt

    # No raw HTML, and no images, whose URL could exfiltrate memory content.
    return MarkdownIt("js-default", {"breaks": True, "maxNesting": 20}).disable("image")


@register.filter
def markdown(text: str) -> SafeString:
    tokens = _get_markdown_parser().parse(text)
    for token in tokens:
        # A table's alignment is a style attribute, which the Content Security Policy blocks.
        token.attrs.pop("style", None)
        for link in (child for child in token.children or () if child.type == "link_open"):
            link.attrs |= {"rel": "noopener noreferrer", "target": "_blank"}
    return SafeString(_get_markdown_parser().renderer.render(tokens, _get_markdown_parser().options, {}))


@register.filter
def at(mapping: Mapping[Any, Any], key: Any) -> Any:
    return mapping.get(key)


@register.filter
def role_name(role: str) -> str:
    labels = {"owner": _("Owner"), "member": _("Member"), "reader": _("Read-only")}
    return (labels | {"user": _("You"), "assistant": _("Assistant"), "document": _("File")}).get(role, role)


@register.filter
def state_name(state: str) -> str:
    final_state_labels = {"done": _("Done"), "failed": _("Failed"), "cancelled": _("Cancelled"), "undone": _("Undone")}
    return final_state_labels.get(state) or _("Reading")


@register.filter(name="skip_reason_name")
def get_skip_reason_name(reason: str) -> str:
    return {
        "present": _("Already stored"),
        "forgotten": _("Forgotten earlier"),
        "expired": _("Expired, or older than the space keeps"),
        "excluded": _("Not to be remembered"),
        "invalid": _("Unreadable"),
    }[reason]


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#{}"/></svg>', name)


@register.simple_block_tag(takes_context=True)
def form(context: Any, content: str, name: str, *parts: Any, look: str = "", confirm: str = "") -> SafeString:
    """Renders a form with an error element. It posts to the route `name`, or to the current URL if `name` is empty."""
    return format_html(
        '<form method="post" action="{}" class="{}" hx-boost="true" hx-push-url="false" hx-sync="this:drop"{}{}>{}{}'
        '<p class="error" role="alert"></p></form>',
        reverse(name, args=parts) if name else context["request"].get_full_path(),
        look,
        format_html(' hx-confirm="{}"', confirm) if confirm else "",
        mark_safe(' enctype="multipart/form-data"' if 'type="file"' in content else ""),
        CsrfTokenNode().render(context),
        mark_safe(content),
    )
