from uuid import UUID

from rest_framework.views import APIView

from accounts.scope import Actor
from memory.erasure import requests
from memory.ingestion import secret_release
from memory.messages import held_secrets
from memory.messages.held_secrets import HeldSecret
from memory.paging import Page
from openclaw_site.api.operations import PageQuery, PageResponse, declare_operation


class SecretListView(APIView):
    @declare_operation("list_secrets", query=PageQuery, response_model=PageResponse[HeldSecret])
    def get(self, actor: Actor, query: PageQuery) -> Page[HeldSecret]:
        """The passwords, keys and card numbers that are held back from your memory, without their values."""
        return held_secrets.list_held_secrets(actor, **dict(query))


class SecretDetailView(APIView):
    @declare_operation("erase_secret", status=204)
    def delete(self, actor: Actor, secret_id: UUID) -> None:
        """Erase a secret from the messages of its session."""
        requests.erase_secret(actor, secret_id=secret_id)


class SecretReleaseView(APIView):
    @declare_operation("release_secret", status=204)
    def post(self, actor: Actor, secret_id: UUID) -> None:
        """Let a secret be recalled into prompts."""
        secret_release.release_secret(actor, secret_id=secret_id)
