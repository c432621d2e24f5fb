from uuid import UUID

from pydantic import Field
from rest_framework.views import APIView

from accounts import gateways
from accounts.gateways import NewGateway, StoredGateway
from accounts.scope import Actor
from memory.inputs import Input, Label, Name
from memory.paging import Page
from openclaw_site.api.operations import PageResponse, declare_operation


class GatewayRequest(Input):
    name: Label


class Link(Input):
    username: Label
    identity: Name = Field(description="The id or e-mail address that the front end forwards.")


class GatewayListView(APIView):
    @declare_operation("list_gateways", response_model=PageResponse[StoredGateway])
    def get(self, actor: Actor) -> Page[StoredGateway]:
        """For administrators: the gateways, and who is linked to each."""
        return Page(gateways.list_gateways(actor), cursor=None)

    @declare_operation("add_gateway", body=GatewayRequest, response_model=NewGateway, status=201)
    def post(self, actor: Actor, body: GatewayRequest) -> NewGateway:
        """For administrators: make a token with which one front end acts for several users at `/v1` and `/mcp`."""
        return gateways.create_gateway(actor, name=body.name)


class GatewayDetailView(APIView):
    @declare_operation("revoke_gateway", status=204)
    def delete(self, actor: Actor, gateway_id: UUID) -> None:
        """For administrators: revoke a gateway's token."""
        gateways.revoke_gateway(actor, gateway_id=gateway_id)


class GatewayLinkListView(APIView):
    @declare_operation("link_user", body=Link, status=204)
    def post(self, actor: Actor, gateway_id: UUID, body: Link) -> None:
        """For administrators: let a gateway act for a user, who is shown that."""
        gateways.link_user(actor, gateway_id=gateway_id, **dict(body))


class GatewayLinkDetailView(APIView):
    @declare_operation("unlink_user", status=204)
    def delete(self, actor: Actor, gateway_id: UUID, username: str) -> None:
        """Stop a gateway acting for you or, as an administrator, for anyone."""
        gateways.unlink_user(actor, gateway_id=gateway_id, username=username)
