"""Absolute URLs for links that are shared with other users or applications."""

from django.conf import settings
from django.http import HttpRequest


def build_absolute_url(request: HttpRequest, path: str) -> str:
    return settings.CONFIG.public_address + path if settings.CONFIG.public_url else request.build_absolute_uri(path)
