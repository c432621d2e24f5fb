"""Gateway tokens, which let one front end act for the users who are linked to it, and for no other user."""

import secrets
from collections.abc import Collection
from uuid import UUID

from django.db import IntegrityError, transaction
from pydantic import BaseModel

from accounts import administration, audit, journal, sql, tokens, users
from accounts.error_codes import ErrorCode
from accounts.errors import Conflict, Forbidden, NotFound
from accounts.models import Gateway, GatewayLink
from accounts.scope import USER_COLUMNS, Actor

TOKEN_PREFIX = "ocm_gateway_"


class StoredGateway(BaseModel):
    id: UUID
    name: str
    users: list[str]


class NewGateway(StoredGateway):
    token: str


def _hash_identity(gateway_id: UUID, identity: str) -> bytes:
    return tokens.hash_secret(f"{gateway_id} {identity.strip().casefold()}")


def create_gateway(actor: Actor, *, name: str) -> NewGateway:
    administration.require_administrator(actor)
    secret = TOKEN_PREFIX + secrets.token_urlsafe(32)
    gateway = Gateway.objects.create(name=name, digest=tokens.hash_secret(secret), parent_token_id=actor.token_id)
    audit.record_event(audit.Action.TOKEN_CREATED, actor_id=actor.user_id, subject_id=actor.user_id, item_id=gateway.id)
    return NewGateway(id=gateway.id, name=name, users=[], token=secret)


def list_gateways(actor: Actor) -> list[StoredGateway]:
    administration.require_administrator(actor)
    return [
        StoredGateway(
            id=gateway.id, name=gateway.name, users=sorted({link.user.username for link in gateway.links.all()})
        )
        for gateway in Gateway.objects.order_by("created_at").prefetch_related("links__user")
    ]


def list_linked_gateways(actor: Actor) -> list[StoredGateway]:
    gateways = Gateway.objects.filter(links__user_id=actor.user_id).distinct().order_by("created_at")
    return [StoredGateway(id=gateway.id, name=gateway.name, users=[actor.username]) for gateway in gateways]


def revoke_gateway(actor: Actor, *, gateway_id: UUID) -> None:
    administration.require_administrator(actor)
    if not journal.delete_rows(Gateway, id=gateway_id):
        raise NotFound(ErrorCode.GATEWAY_NOT_FOUND)
    audit.record_event(audit.Action.TOKEN_REVOKED, actor_id=actor.user_id, subject_id=actor.user_id, item_id=gateway_id)


def link_user(actor: Actor, *, gateway_id: UUID, username: str, identity: str) -> None:
    """The link appears in the user's audit log, and the user can remove it."""
    administration.require_administrator(actor)
    if not Gateway.objects.filter(id=gateway_id).exists():
        raise NotFound(ErrorCode.GATEWAY_NOT_FOUND)
    user = users.get_user_by_name(username)
    try:
        with transaction.atomic():
            GatewayLink.objects.create(gateway_id=gateway_id, user=user, identity=_hash_identity(gateway_id, identity))
            audit.record_event(audit.Action.LINKED, actor_id=actor.user_id, subject_id=user.pk)
    except IntegrityError:
        raise Conflict(ErrorCode.IDENTITY_ALREADY_LINKED) from None


def unlink_user(actor: Actor, *, gateway_id: UUID, username: str) -> None:
    actor.require_whole_account()
    if username != actor.username:
        administration.require_administrator(actor)
    private_space_id = users.get_user_by_name(username).private_space_id
    if not journal.delete_rows(GatewayLink, gateway_id=gateway_id, user__private_space_id=private_space_id):
        raise NotFound(ErrorCode.GATEWAY_NOT_FOUND)


def find_gateway_id_by_token(secret: str) -> UUID | None:
    rows = sql.execute_query("SELECT id FROM accounts_gateway WHERE digest = %s", [tokens.hash_secret(secret)])
    return rows[0][0] if rows else None


def get_linked_actor(gateway_id: UUID, identities: Collection[str]) -> Actor:
    rows = sql.execute_query(
        f"SELECT DISTINCT u.{', u.'.join(USER_COLUMNS)} FROM accounts_gatewaylink l JOIN accounts_user u"
        " ON u.id = l.user_id WHERE gateway_id = %s AND identity = ANY(%b::bytea[]) AND u.is_active",
        [gateway_id, [_hash_identity(gateway_id, identity) for identity in identities]],
    )
    if len(rows) != 1:
        raise Forbidden(ErrorCode.GATEWAY_USER_NOT_LINKED)
    return Actor(*rows[0])
