"""Authentication by password, by one-time sign-in link, and by the link that creates the first administrator."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.tokens import default_token_generator
from django.core import signing
from django.core.exceptions import ValidationError
from django.db.models import Case, F, Q, When
from django.utils.timezone import now

from accounts import audit, sql, users
from accounts.error_codes import ErrorCode
from accounts.errors import Invalid, NotFound
from accounts.models import User

MAX_ATTEMPTS, LOCKOUT_DURATION = 10, timedelta(minutes=15)
_FIRST_RUN = "first run"


def authenticate_password(username: str, password: str) -> User | None:
    """Returns None for an unknown `username`, a wrong `password`, and a locked or suspended account alike."""
    user_query = User.objects.filter(username__iexact=User.normalize_username(username.strip()), is_active=True)
    lockout_expired = Q(attempted_at__lt=now() - LOCKOUT_DURATION)
    # The attempt is counted before the password is checked, so that concurrent attempts cannot exceed the limit.
    is_allowed = user_query.filter(lockout_expired | Q(attempts__lt=MAX_ATTEMPTS)).update(
        attempts=Case(When(lockout_expired, then=1), default=F("attempts") + 1), attempted_at=now()
    )
    if (user := user_query.first() if is_allowed else None) is None:
        User().set_password(password)  # Takes the same time as checking a password.
        return None
    if not user.check_password(password):
        return None
    user_query.update(attempts=0)
    return user


def set_password(user: User, password: str) -> None:
    """Also invalidates the user's other browser sessions."""
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(ErrorCode.VALIDATION_FAILED, reason=" ".join(error.messages)) from error
    user.set_password(password)
    user.attempts = 0
    user.save(update_fields=["password", "attempts"])
    users.record_columns_in_journal(user, "password")


def create_sign_in_link(user: User, *, actor_id: int | None) -> str:
    """The link lets `user` set a new password. It expires at their next sign-in, or after a day."""
    if user.last_login or user.has_usable_password() or actor_id:
        audit.record_event(audit.Action.PASSWORD_RESET, actor_id=actor_id, subject_id=user.pk)
    return f"/sign-in/{user.pk}.{default_token_generator.make_token(user)}"


def find_user_by_code(code: str) -> User | None:
    user_id, _, token = code.partition(".")
    if not (user_id.isascii() and user_id.isdecimal() and len(user_id) < 19):
        return None
    user = User.objects.filter(pk=int(user_id), is_active=True).first()
    return user if default_token_generator.check_token(user, token) else None


def is_first_run() -> bool:
    return not User.objects.filter(is_superuser=True).exists()


def create_first_run_link() -> str:
    return f"/welcome/{signing.dumps(_FIRST_RUN, salt=_FIRST_RUN)}"


def require_first_run(code: str) -> None:
    try:
        signing.loads(code, salt=_FIRST_RUN, max_age=settings.PASSWORD_RESET_TIMEOUT)
    except signing.BadSignature:
        raise NotFound(ErrorCode.SIGN_IN_LINK_EXPIRED) from None
    if not is_first_run():
        raise NotFound(ErrorCode.SIGN_IN_LINK_EXPIRED)


def create_administrator(code: str, *, username: str, password: str, timezone: str) -> User:
    require_first_run(code)
    with users.begin_user_creation(username=username, timezone=timezone, staff=True, password=password) as user:
        sql.execute_query("SELECT pg_advisory_xact_lock(3)")
        if User.objects.filter(is_superuser=True).exclude(pk=user.pk).exists():
            raise NotFound(ErrorCode.SIGN_IN_LINK_EXPIRED)
        return user
