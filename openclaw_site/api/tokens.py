from uuid import UUID

from pydantic import Field, StrictBool
from rest_framework.views import APIView

from accounts import tokens
from accounts.scope import Actor
from accounts.tokens import ApiToken, NewApiToken
from memory.inputs import Input, Name
from memory.paging import Page
from openclaw_site.api.operations import PageResponse, declare_operation


class TokenRequest(Input):
    name: Name = "unnamed"
    read_only: StrictBool = False
    space: UUID | None = Field(None, description="The only space that it reaches.")


class TokenListView(APIView):
    @declare_operation("list_tokens", response_model=PageResponse[ApiToken])
    def get(self, actor: Actor) -> Page[ApiToken]:
        """Your tokens, without their secrets."""
        return Page(tokens.list_tokens(actor), cursor=None)

    @declare_operation("add_token", body=TokenRequest, response_model=NewApiToken, status=201)
    def post(self, actor: Actor, body: TokenRequest) -> NewApiToken:
        """Make a token. This is the only time that its secret is shown."""
        return tokens.create_token(actor, **dict(body))


class TokenDetailView(APIView):
    @declare_operation("revoke_token", status=204)
    def delete(self, actor: Actor, token_id: UUID) -> None:
        """Revoke a token. It stops working at once, as does every token that was created with it."""
        tokens.revoke_token(actor, token_id=token_id)
