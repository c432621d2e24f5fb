"""Bearer token authentication. Identity headers select the user of a gateway token, and restrict other tokens."""

from collections.abc import Mapping

from accounts import gateways, tokens
from accounts.error_codes import ErrorCode
from accounts.errors import Forbidden, Unauthenticated
from accounts.models import TokenIdentity
from accounts.scope import Actor
from openclaw_site import rate_limit

Source = TokenIdentity.Source
_IDENTITY_HEADERS = {
    Source.OPENCLAW: "x-openclaw-user",
    Source.ID: "x-openwebui-user-id",
    Source.EMAIL: "x-openwebui-user-email",
}
_IDENTITY_CLAIMS = {Source.ID: "sub", Source.EMAIL: "email"}


def parse_bearer_token(header: str | None) -> str:
    scheme, _, secret = (header or "").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated(ErrorCode.TOKEN_MISSING)
    return secret.strip()


def authenticate_user_token(secret: str, headers: Mapping[str, str]) -> Actor:
    if (actor := tokens.authenticate_token(secret)) is None:
        raise Unauthenticated(ErrorCode.TOKEN_UNKNOWN)
    tokens.require_single_user(actor, secret, _read_identities(headers, None))
    return actor


def require_single_end_user(actor: Actor, headers: Mapping[str, str], end_user: object) -> None:
    """`end_user` is the `user` field of an OpenAI request."""
    if end_user:
        tokens.require_single_user(
            actor, parse_bearer_token(headers.get("authorization")), {Source.BODY: str(end_user)}
        )


def _read_identities(headers: Mapping[str, str], signing_key: str | None) -> dict[TokenIdentity.Source, str]:
    """With no `signing_key`, a JWT is not verified, so the result may only restrict access."""
    if not (encoded_jwt := headers.get("x-openwebui-user-jwt")):
        values = {source: headers.get(name, "") for source, name in _IDENTITY_HEADERS.items()}
        return {source: value for source, value in values.items() if value and "{{" not in value}
    import jwt

    try:
        if signing_key:
            key = jwt.Key.load(signing_key, "HS256")
            claims = jwt.decode(encoded_jwt, key, ["HS256"], leeway=60, options={"require": ["exp"]})
        else:
            claims = jwt.decode(encoded_jwt, options={"verify_signature": False})
    except jwt.InvalidTokenError:
        raise Forbidden(ErrorCode.INVALID_FORWARDED_JWT) from None
    return {source: str(claims[name]) for source, name in _IDENTITY_CLAIMS.items() if claims.get(name)}


def require_valid_token(headers: Mapping[str, str]) -> None:
    """Accepts any user or gateway token. For user-independent endpoints, which a front end calls before sign-in."""
    if not gateways.find_gateway_id_by_token(secret := parse_bearer_token(headers.get("authorization"))):
        authenticate_user_token(secret, {})


def authenticate_request(headers: Mapping[str, str]) -> Actor:
    secret = parse_bearer_token(headers.get("authorization"))
    if secret.startswith(gateways.TOKEN_PREFIX) and (gateway_id := gateways.find_gateway_id_by_token(secret)):
        actor = gateways.get_linked_actor(gateway_id, list(_read_identities(headers, secret).values()))
    else:
        actor = authenticate_user_token(secret, headers)
    rate_limit.count_request(actor.user_id)
    return actor
