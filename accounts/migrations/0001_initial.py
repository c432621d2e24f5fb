import uuid

import django.contrib.auth.validators
import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import accounts.constraints
import accounts.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.CreateModel(
            name="Gateway",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=255)),
                ("digest", accounts.fields.DigestField(unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="MasterKey",
            fields=[
                ("fingerprint", accounts.fields.DigestField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                (
                    "username",
                    models.CharField(
                        max_length=150,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                        verbose_name="Username",
                    ),
                ),
                ("timezone", models.CharField(max_length=64)),
                ("is_active", models.BooleanField(default=True, verbose_name="Active")),
                ("is_superuser", models.BooleanField(default=False, verbose_name="Administrator")),
                ("is_moderator", models.BooleanField(default=False, verbose_name="Moderator")),
                ("is_staff", models.BooleanField(default=False)),
                (
                    "language",
                    models.CharField(blank=True, choices=[("en", "English"), ("zh-hans", "简体中文")], max_length=8),
                ),
                (
                    "storage_quota",
                    models.PositiveIntegerField(blank=True, null=True, verbose_name="Storage quota (MB)"),
                ),
                ("token_quota", models.PositiveIntegerField(blank=True, null=True, verbose_name="Model tokens a day")),
                ("attempts", models.IntegerField(default=0)),
                ("attempted_at", models.DateTimeField(null=True)),
                ("paused", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True,
                        help_text="The groups this user belongs to. A user will get all permissions granted to each of their groups.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
                (
                    "user_permissions",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Specific permissions for this user.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.permission",
                        verbose_name="user permissions",
                    ),
                ),
            ],
            options={
                "verbose_name": "user",
                "verbose_name_plural": "users",
            },
        ),
        migrations.CreateModel(
            name="AuditEvent",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "action",
                    models.CharField(
                        choices=[
                            ("erased", "Erased memories"),
                            ("account_deleted", "Deleted an account"),
                            ("revealed", "Looked at a flagged memory"),
                            ("quarantined", "Quarantined a memory"),
                            ("released", "Released a memory"),
                            ("password_reset", "Made a link that resets the password"),
                            ("linked", "Let a shared app act for the account"),
                            ("exported", "Exported the memory"),
                            ("suspended", "Suspended the account"),
                            ("reinstated", "Reinstated the account"),
                        ],
                        max_length=24,
                    ),
                ),
                ("counts", models.JSONField(default=dict)),
                ("item_id", models.UUIDField(null=True)),
                ("reason", accounts.fields.SealedField(null=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "actor",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "subject",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Installation",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("wrapped_key", accounts.fields.SealedField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("chat_model", accounts.fields.SealedField(null=True)),
                (
                    "master_key",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.masterkey",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "role",
                    models.CharField(
                        choices=[("owner", "Owner"), ("member", "Member"), ("reader", "Reader")], max_length=8
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "verbose_name": "member",
                "verbose_name_plural": "shared spaces",
            },
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("digest", accounts.fields.DigestField(unique=True)),
                (
                    "role",
                    models.CharField(
                        choices=[("owner", "Owner"), ("member", "Member"), ("reader", "Reader")], max_length=8
                    ),
                ),
                ("expires_at", models.DateTimeField()),
                (
                    "inviter",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.membership"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Space",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("wrapped_key", accounts.fields.SealedField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("name", accounts.fields.SealedField(null=True)),
                ("retention_days", models.IntegerField(null=True)),
                (
                    "master_key",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.masterkey",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="membership",
            name="space",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="accounts.space"),
        ),
        migrations.AddField(
            model_name="user",
            name="private_space",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.space"
            ),
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("digest", accounts.fields.DigestField(unique=True)),
                ("read_only", models.BooleanField(default=False)),
                ("space_id", models.UUIDField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("user", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name="TokenLabel",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                ("name", accounts.fields.SealedField()),
                (
                    "space",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.space",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Grant",
            fields=[
                (
                    "event",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="accounts.auditevent",
                    ),
                ),
                ("space_id", models.UUIDField()),
                ("item_id", models.UUIDField()),
                ("expires_at", models.DateTimeField()),
                (
                    "moderator",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="GatewayLink",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("identity", accounts.fields.DigestField()),
                (
                    "gateway",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="links",
                        to="accounts.gateway",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("gateway", "identity"), name="one_user_an_identity")],
            },
        ),
        migrations.AddConstraint(
            model_name="space",
            constraint=accounts.constraints.RowSecurity(column="id", granted="id", name="space_isolated"),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.UniqueConstraint(fields=("user", "space"), name="one_membership"),
        ),
        migrations.AddConstraint(
            model_name="user",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("username"), name="username_in_any_case"
            ),
        ),
        migrations.AddConstraint(
            model_name="tokenlabel",
            constraint=accounts.constraints.RowSecurity(column="space_id", name="tokenlabel_isolated"),
        ),
    ]
