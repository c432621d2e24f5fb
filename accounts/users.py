"""User creation, including the private space, and user preferences."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from uuid import uuid4
from zoneinfo import ZoneInfo, available_timezones

from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError

from accounts import journal, spaces
from accounts.error_codes import ErrorCode
from accounts.errors import Invalid, NotFound
from accounts.keys import SpaceKeys
from accounts.models import Membership, User
from accounts.scope import Actor

# Contains a space character, so it cannot collide with a username.
FORMER_MEMBER = "a former member"


@cache
def list_timezones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


def _normalize_timezone(name: str) -> str:
    for zone in list_timezones():
        if zone.casefold() == name.casefold():
            return zone
    raise Invalid(ErrorCode.INVALID_TIMEZONE)


def create_user(*, username: str, timezone: str = "UTC", staff: bool = False, password: str | None = None) -> User:
    """If `staff` is true, the user is both an administrator and a moderator."""
    with begin_user_creation(username=username, timezone=timezone, staff=staff, password=password) as user:
        return user


@contextmanager
def begin_user_creation(
    *, username: str, timezone: str, staff: bool = False, password: str | None = None
) -> Iterator[User]:
    """The user is committed only if the `with` block succeeds."""
    user = User(
        username=User.normalize_username(username),
        timezone=_normalize_timezone(timezone),
        private_space_id=uuid4(),
        is_staff=staff,
        is_superuser=staff,
        is_moderator=staff,
    )
    try:
        if password is not None:
            validate_password(password, user)
        user.set_password(password)
        user.clean_fields(exclude=["private_space", "attempted_at"])
        if not user.username.strip("."):
            raise Invalid(ErrorCode.INVALID_USERNAME)
        with spaces.begin_space_creation(user.private_space_id, name=None):
            user.save()
            Membership.objects.create(user=user, space_id=user.private_space_id, role=Membership.Role.OWNER)
            yield user
    except ValidationError as error:
        raise Invalid(ErrorCode.VALIDATION_FAILED, reason=" ".join(error.messages)) from error
    except IntegrityError as error:
        raise Invalid(ErrorCode.USERNAME_TAKEN) from error


def update_preferences(
    actor: Actor, *, timezone: str | None = None, paused: bool | None = None, language: str | None = None
) -> Actor:
    actor.require_whole_account()
    if language and language not in dict(settings.LANGUAGES):
        raise Invalid(ErrorCode.INVALID_LANGUAGE)
    preferences = {"timezone": timezone and _normalize_timezone(timezone), "paused": paused, "language": language}
    User.objects.filter(pk=actor.user_id).update(
        **{name: value for name, value in preferences.items() if value is not None}
    )
    return Actor.from_user(User.objects.get(pk=actor.user_id))


def record_columns_in_journal(user: User, *columns: str) -> None:
    """Journals the values of the access-control `columns`, so that a restore does not revert them."""
    lookup, values = {"private_space_id": user.private_space_id}, {name: getattr(user, name) for name in columns}
    journal.record_entry(journal.Kind.UPDATE_ROWS, model=User._meta.label, lookup=lookup, values=values)


def build_author_sql(keys: SpaceKeys, alias: str) -> str:
    """Returns an SQL expression for the username of the author of row `alias`. It is NULL in a private space."""
    username_sql = f"(SELECT username FROM accounts_user WHERE id = {alias}.author_id)"
    return f"coalesce({username_sql}, '{FORMER_MEMBER}')" if keys.shared else "NULL"


def get_author_names(keys: SpaceKeys, user_ids: Collection[int]) -> dict[int, str]:
    """Maps `user_ids` to usernames, as `build_author_sql` does in SQL. Returns {} for a private space."""
    if not keys.shared:
        return {}
    return dict.fromkeys(user_ids, FORMER_MEMBER) | dict(
        User.objects.filter(pk__in=user_ids).values_list("pk", "username")
    )


def get_timezone(user_id: int | None) -> ZoneInfo:
    """Returns UTC if `user_id` is None or the account has been deleted."""
    return ZoneInfo(User.objects.filter(pk=user_id or 0).values_list("timezone", flat=True).first() or "UTC")


def get_user_by_name(username: str) -> User:
    user = User.objects.filter(username__iexact=User.normalize_username(username)).first()
    if user is None:
        raise NotFound(ErrorCode.USER_NOT_FOUND)
    return user
