"""The account models, and the base class of every model that stores a space's content."""

from typing import Any
from uuid import UUID, uuid4

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import PermissionsMixin
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Lower
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _

from accounts import master_key as masters
from accounts.constraints import RowSecurity
from accounts.fields import DigestField, SealedField
from accounts.keys import KeyMaterial, SpaceKeys, unwrap_keys, wrap_keys


class MasterKey(models.Model):
    """The fingerprint of a master key in use, to detect a wrong key at start-up. There are two during a rotation."""

    fingerprint = DigestField(primary_key=True)


class EncryptedModel(models.Model):
    """A row with an `id` and encrypted columns."""

    id: Any

    class Meta:
        abstract = True

    @classmethod
    def encrypt_value(cls, keys: SpaceKeys, column: str, row_id: UUID, text: str) -> bytes:
        return keys.encrypt(text, column=f"{cls._meta.db_table}.{column}", row=row_id)

    @classmethod
    def decrypt_value(cls, keys: SpaceKeys, column: str, row_id: UUID, encrypted: bytes) -> str:
        return keys.decrypt(encrypted, column=f"{cls._meta.db_table}.{column}", row=row_id)

    def encrypt_fields(self, keys: SpaceKeys, **texts: str) -> None:
        for column, text in texts.items():
            setattr(self, column, self.encrypt_value(keys, column, self.id, text))

    def decrypt_field(self, keys: SpaceKeys, column: str) -> str:
        return self.decrypt_value(keys, column, self.id, getattr(self, column))


class KeyHolder(EncryptedModel):
    id = models.UUIDField(primary_key=True, default=uuid4)
    wrapped_key = SealedField()
    master_key = models.ForeignKey(MasterKey, models.PROTECT, db_index=False, related_name="+")
    created_at = models.DateTimeField(default=now)

    class Meta:
        abstract = True

    def set_key_material(self, material: KeyMaterial) -> None:
        """Wraps `material` with the current master key and assigns it to `wrapped_key`."""
        master = masters.get_current_key()
        MasterKey.objects.bulk_create([MasterKey(master.fingerprint)], ignore_conflicts=True)
        self.wrapped_key, self.master_key_id = wrap_keys(self.id, material, master), master.fingerprint

    def unwrap_keys(self) -> SpaceKeys:
        return unwrap_keys(self.id, bytes(self.wrapped_key), bool(getattr(self, "name", None)))


class Installation(KeyHolder):
    """The single row whose key encrypts data outside any space: chat model settings and text for moderators."""

    ID = UUID(int=0)

    chat_model = SealedField(null=True)
    # The context window that the chat server last reported, a digest of that server and model, and the expiry time.
    model_window = models.IntegerField(null=True)
    model_window_server = DigestField(null=True)
    model_window_until = models.DateTimeField(null=True)
    # The journals that its processes write to. See `accounts.journal`.
    journal_ids = ArrayField(models.UUIDField(), default=list)


class Space(KeyHolder):
    # Null for a private space.
    name = SealedField(null=True)
    # Content in the space expires this many days after its timestamp.
    retention_days = models.IntegerField(null=True)
    # Set when `retention_days` is reduced. Until then, expired content is only hidden and the change can be undone.
    retention_undo_until = models.DateTimeField(null=True)
    previous_retention_days = models.IntegerField(null=True)

    class Meta:
        constraints = [RowSecurity(name="space_isolated", column="id", granted="id")]

    @property
    def can_undo_retention(self) -> bool:
        return self.retention_undo_until is not None and self.retention_undo_until > now()


class User(AbstractBaseUser, PermissionsMixin):
    username = models.CharField(_("Username"), max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    timezone = models.CharField(max_length=64)
    private_space = models.OneToOneField(Space, models.PROTECT, related_name="+")
    is_active = models.BooleanField(_("Active"), default=True)
    is_superuser = models.BooleanField(_("Administrator"), default=False)
    is_moderator = models.BooleanField(_("Moderator"), default=False)
    # An administrator or a moderator. Neither role includes the other.
    is_staff = models.BooleanField(default=False)
    # Empty to use the browser's language.
    language = models.CharField(max_length=8, choices=settings.LANGUAGES, blank=True)
    storage_quota = models.PositiveIntegerField(_("Storage quota (MB)"), null=True, blank=True)
    token_quota = models.PositiveIntegerField(_("Model tokens a day"), null=True, blank=True)
    # The number of password attempts since the last successful one, and the time of the latest attempt.
    attempts = models.IntegerField(default=0)
    attempted_at = models.DateTimeField(null=True)
    # While memory is paused, every turn is off the record.
    paused = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=now)

    USERNAME_FIELD = "username"
    objects = BaseUserManager["User"]()

    class Meta:
        verbose_name, verbose_name_plural = _("user"), _("users")
        constraints = [models.UniqueConstraint(Lower("username"), name="username_in_any_case")]


def create_contributor_field(**options: Any) -> models.ForeignKey[Any, Any]:
    """A foreign key to a row's author. A shared row can outlive its author, and a constraint would scan every space."""
    return models.ForeignKey(User, models.DO_NOTHING, db_constraint=False, related_name="+", **options)


class Membership(models.Model):
    class Role(models.TextChoices):
        OWNER = "owner"
        MEMBER = "member"
        READER = "reader"

    user = models.ForeignKey(User, models.CASCADE, db_index=False)
    space = models.ForeignKey(Space, models.CASCADE)
    role = models.CharField(max_length=8, choices=Role)

    class Meta:
        verbose_name, verbose_name_plural = _("member"), _("shared spaces")
        constraints = [models.UniqueConstraint(fields=["user", "space"], name="one_membership")]


class FormerMembership(EncryptedModel):
    """A shared space that may still contain a user's contributions, which export and account deletion must include."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    user = models.ForeignKey(User, models.CASCADE, db_index=False, related_name="+")
    space_id = models.UUIDField(db_index=True)
    # The space's name when the user left, encrypted with the installation's key.
    space_name = SealedField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "space_id"], name="one_former_membership")]


def create_parent_token_field() -> models.ForeignKey[Any, Any]:
    """The token with which a credential was created. Revoking that token deletes the credential."""
    return models.ForeignKey("accounts.Token", models.CASCADE, null=True, related_name="+")


class Invitation(models.Model):
    """Only the hash of the code is stored. The row is deleted when the code is redeemed."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    digest = DigestField(unique=True)
    inviter = models.ForeignKey(Membership, models.CASCADE, related_name="+")
    parent_token = create_parent_token_field()
    role = models.CharField(max_length=8, choices=Membership.Role)
    expires_at = models.DateTimeField()


class SpaceRow(EncryptedModel):
    """A content row. Its primary key starts with the space, so its table can be partitioned by space."""

    pk = models.CompositePrimaryKey("space", "id")
    space = models.ForeignKey(Space, models.CASCADE, db_index=False, related_name="+")
    id = models.UUIDField(default=uuid4)

    class Meta:
        abstract = True
        constraints = [RowSecurity(name="%(class)s_isolated", column="space_id")]


class Token(models.Model):
    """An API token. It is read before any scope is set, so it contains no user content."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    user = models.ForeignKey(User, models.CASCADE)
    digest = DigestField(unique=True)
    read_only = models.BooleanField(default=False)
    # If set, the only space that the token can access.
    space_id = models.UUIDField(null=True)
    parent_token = create_parent_token_field()
    created_at = models.DateTimeField(default=now)


class TokenIdentity(models.Model):
    """The first end user that a front end named while calling with an ordinary token."""

    class Source(models.TextChoices):
        OPENCLAW = "openclaw"
        ID = "id"
        EMAIL = "email"
        BODY = "body"

    token = models.ForeignKey(Token, models.CASCADE, db_index=False, related_name="+")
    source = models.CharField(max_length=8, choices=Source)
    digest = DigestField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["token", "source"], name="one_identity_a_source")]


class TokenLabel(SpaceRow):
    """The name of the token with the same id, stored in its owner's private space."""

    name = SealedField()


class AuditEvent(EncryptedModel):
    """An action on a user's data or account. It holds counts, never content."""

    class Action(models.TextChoices):
        ERASED = "erased", _("Erased memories")
        ACCOUNT_DELETED = "account_deleted", _("Deleted an account")
        REVEALED = "revealed", _("Looked at a flagged memory")
        QUARANTINED = "quarantined", _("Quarantined a memory")
        RELEASED = "released", _("Released a memory")
        PASSWORD_RESET = "password_reset", _("Made a link that resets the password")
        LINKED = "linked", _("Let a shared app act for the account")
        EXPORTED = "exported", _("Exported the memory")
        SUSPENDED = "suspended", _("Suspended the account")
        REINSTATED = "reinstated", _("Reinstated the account")
        TOKEN_CREATED = "token_created", _("Created a token")
        TOKEN_REVOKED = "token_revoked", _("Revoked a token")
        RETENTION_CHANGED = "retention_changed", _("Changed how long a space keeps things")

    id = models.UUIDField(primary_key=True, default=uuid4)
    action = models.CharField(max_length=24, choices=Action)
    actor = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    subject = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    counts = models.JSONField(default=dict)
    # The id of the fact, chunk, token or space. `reason` is the moderator's, encrypted with the installation's key.
    item_id = models.UUIDField(null=True)
    reason = SealedField(null=True)
    at = models.DateTimeField(default=now)


class Grant(models.Model):
    """A moderator's temporary read access to one fact or chunk. Policies check it, and it requires an audit event."""

    event = models.OneToOneField(AuditEvent, models.CASCADE, primary_key=True, related_name="+")
    moderator = models.ForeignKey(User, models.CASCADE, related_name="+")
    space_id = models.UUIDField()
    item_id = models.UUIDField()
    expires_at = models.DateTimeField()


class Gateway(models.Model):
    """A token with which one front end acts for many users."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    name = models.CharField(max_length=255)
    parent_token = create_parent_token_field()
    digest = DigestField(unique=True)
    created_at = models.DateTimeField(default=now)


class GatewayLink(models.Model):
    gateway = models.ForeignKey(Gateway, models.CASCADE, db_index=False, related_name="links")
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    # The hash of the id or e-mail address by which the front end identifies the user.
    identity = DigestField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["gateway", "identity"], name="one_user_an_identity")]
