import uuid

import django.contrib.postgres.fields
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import accounts.fields


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="gateway",
            name="parent_token",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.token"
            ),
        ),
        migrations.AddField(
            model_name="installation",
            name="journal_ids",
            field=django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), default=list),
        ),
        migrations.AddField(
            model_name="installation",
            name="model_window",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="installation",
            name="model_window_server",
            field=accounts.fields.DigestField(null=True),
        ),
        migrations.AddField(
            model_name="installation",
            name="model_window_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="invitation",
            name="parent_token",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.token"
            ),
        ),
        migrations.AddField(
            model_name="space",
            name="previous_retention_days",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="space",
            name="retention_undo_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="parent_token",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.token"
            ),
        ),
        migrations.AlterField(
            model_name="auditevent",
            name="action",
            field=models.CharField(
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
                    ("token_created", "Created a token"),
                    ("token_revoked", "Revoked a token"),
                    ("retention_changed", "Changed how long a space keeps things"),
                ],
                max_length=24,
            ),
        ),
        migrations.CreateModel(
            name="FormerMembership",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("space_id", models.UUIDField(db_index=True)),
                ("space_name", accounts.fields.SealedField(null=True)),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("user", "space_id"), name="one_former_membership")],
            },
        ),
        migrations.CreateModel(
            name="TokenIdentity",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "source",
                    models.CharField(
                        choices=[("openclaw", "Openclaw"), ("id", "Id"), ("email", "Email"), ("body", "Body")],
                        max_length=8,
                    ),
                ),
                ("digest", accounts.fields.DigestField()),
                (
                    "token",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.token",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("token", "source"), name="one_identity_a_source")],
            },
        ),
    ]
