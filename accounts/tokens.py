"""API tokens. Only a hash is stored, so a token is shown only once, at creation."""

import hashlib
import secrets
from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from pydantic import BaseModel, Field

from accounts import audit, journal, scope, sql
from accounts.error_codes import ErrorCode
from accounts.errors import Forbidden, Invalid, NotFound
from accounts.models import Token, TokenIdentity, TokenLabel, User
from accounts.scope import Actor

MAX_PER_USER = 100


class ApiToken(BaseModel):
    id: UUID
    name: str
    read_only: bool
    space: UUID | None
    parent_token: UUID | None = Field(description="The token that created it. Revoking that one revokes it too.")
    created_at: datetime


class NewApiToken(ApiToken):
    token: str


def hash_secret(secret: str) -> bytes:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).digest()


def _serialize_token(token: Token, name: str) -> ApiToken:
    return ApiToken(
        id=token.id,
        name=name,
        read_only=token.read_only,
        space=token.space_id,
        parent_token=token.parent_token_id,
        created_at=token.created_at,
    )


def create_token(actor: Actor, *, name: str, read_only: bool = False, space: UUID | None = None) -> NewApiToken:
    actor.require_whole_account()
    secret = f"ocm_{secrets.token_urlsafe(32)}"
    with scope.user_scope(actor) as spaces:
        if Token.objects.filter(user_id=actor.user_id).count() >= MAX_PER_USER:
            raise Invalid(ErrorCode.TOO_MANY_TOKENS, limit=MAX_PER_USER)
        spaces.get_readable_keys(space)
        token = Token.objects.create(
            user_id=actor.user_id,
            digest=hash_secret(secret),
            read_only=read_only,
            space_id=space,
            parent_token_id=actor.token_id,
        )
        # The initial token that `adduser` prints is part of account creation, so it has no audit event.
        if actor.token_id or User.objects.filter(pk=actor.user_id, last_login__isnull=False).exists():
            audit.record_event(
                audit.Action.TOKEN_CREATED, actor_id=actor.user_id, subject_id=actor.user_id, item_id=token.id
            )
        label = TokenLabel(space_id=actor.private_space_id, id=token.id)
        label.encrypt_fields(spaces.get_writable_keys(), name=name)
        label.save(force_insert=True)
    return NewApiToken(**dict(_serialize_token(token, name)), token=secret)


def list_tokens(actor: Actor) -> list[ApiToken]:
    actor.require_whole_account(writing=False)
    with scope.user_scope(actor) as spaces:
        tokens = list(Token.objects.filter(user_id=actor.user_id).order_by("created_at"))
        labels = TokenLabel.objects.filter(space_id=actor.private_space_id)
        names = {label.id: label.decrypt_field(spaces.get_readable_keys(), "name") for label in labels}
    return [_serialize_token(token, names[token.id]) for token in tokens if token.id in names]


def revoke_token(actor: Actor, *, token_id: UUID) -> None:
    """Also deletes the tokens, gateways and invitations that were created with `token_id`, directly or indirectly."""
    actor.require_whole_account()
    with scope.user_scope(actor):
        user_tokens = Token.objects.filter(user_id=actor.user_id)
        ids_before = set(user_tokens.select_for_update().values_list("id", flat=True))
        if token_id not in ids_before:
            raise NotFound(ErrorCode.TOKEN_NOT_FOUND)
        journal.delete_rows(Token, id=token_id)
        revoked_ids = ids_before - set(user_tokens.values_list("id", flat=True))
        TokenLabel.objects.filter(space_id=actor.private_space_id, id__in=revoked_ids).delete()
        for revoked_id in revoked_ids:
            audit.record_event(
                audit.Action.TOKEN_REVOKED, actor_id=actor.user_id, subject_id=actor.user_id, item_id=revoked_id
            )


def require_single_user(actor: Actor, secret: str, identities: Mapping[TokenIdentity.Source, str]) -> None:
    """Binds a non-gateway token to the first end user that a front end identifies with it, and rejects any other."""
    if not (identities and actor.token_id):
        return
    digests = {source: hash_secret(f"{secret} {value.strip().casefold()}") for source, value in identities.items()}

    def find_bound_matches() -> dict[str, bool]:
        bound_identities = sql.execute_query(
            "SELECT source, digest FROM accounts_tokenidentity WHERE token_id = %s", [actor.token_id]
        )
        matches = {source: digests[source] == value for source, value in bound_identities if source in digests}
        # An e-mail address can change under the same id.
        if matches.get(TokenIdentity.Source.ID) and TokenIdentity.Source.EMAIL in matches:
            matches[TokenIdentity.Source.EMAIL] = True
        return matches

    if len(matches := find_bound_matches()) < len(digests) and all(matches.values()):
        rows = [TokenIdentity(token_id=actor.token_id, source=name, digest=value) for name, value in digests.items()]
        TokenIdentity.objects.bulk_create(rows, ignore_conflicts=True)
        matches = find_bound_matches()
    if not all(matches.values()):
        raise Forbidden(ErrorCode.TOKEN_IDENTITY_MISMATCH)


def authenticate_token(secret: str) -> Actor | None:
    rows = sql.execute_query(
        f"SELECT u.{', u.'.join(scope.USER_COLUMNS)}, t.read_only, t.space_id, t.id"
        " FROM accounts_token t"
        " JOIN accounts_user u ON u.id = t.user_id WHERE t.digest = %s AND u.is_active",
        [hash_secret(secret)],
    )
    return Actor(*rows[0]) if rows else None
