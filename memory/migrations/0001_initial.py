import uuid

import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
import pgvector.django.halfvec
from django.conf import settings
from django.db import migrations, models

import accounts.constraints
import accounts.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="EmbedderInUse",
            fields=[
                ("name", models.CharField(max_length=300, primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[("merge", "Merge"), ("expire", "Expire"), ("decay", "Decay")], max_length=8
                    ),
                ),
                ("as_of", models.DateTimeField()),
                ("spaces", models.IntegerField(default=0)),
                ("changed", models.BigIntegerField(default=0)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="IndexState",
            fields=[
                (
                    "space",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="accounts.space",
                    ),
                ),
                ("last_serial", models.BigIntegerField()),
                ("removals", models.BigIntegerField()),
            ],
            options={
                "constraints": [accounts.constraints.RowSecurity(column="space_id", name="indexstate_isolated")],
            },
        ),
        migrations.CreateModel(
            name="Blob",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                ("file_id", models.UUIDField()),
                ("data", accounts.fields.SealedField()),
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
                "indexes": [models.Index(fields=["space", "file_id"], name="blob_by_file")],
                "constraints": [
                    accounts.constraints.RowSecurity(column="space_id", name="blob_isolated"),
                    accounts.constraints.PartOf(column="file_id", name="blob_of_file", table="memory_file"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Chunk",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                ("message_id", models.UUIDField()),
                ("part", models.IntegerField()),
                ("text", accounts.fields.SealedField()),
                ("at", models.DateTimeField()),
                ("pinned", models.BooleanField(default=False)),
                ("quarantined", models.BooleanField(db_default=False)),
                ("own_expires_at", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField(null=True)),
                ("used_at", models.DateTimeField(null=True)),
                ("uses", models.IntegerField(db_default=0)),
                ("archived_at", models.DateTimeField(null=True)),
                ("merged_into", models.UUIDField(null=True)),
                ("represents", models.BooleanField(db_default=False)),
                ("compared", models.BooleanField(db_default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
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
                "indexes": [
                    models.Index(fields=["space", "at"], name="chunk_by_time"),
                    models.Index(
                        condition=models.Q(("compared", False)), fields=["space", "at", "id"], name="chunk_to_compare"
                    ),
                    models.Index(
                        condition=models.Q(("merged_into__isnull", False)),
                        fields=["space", "merged_into"],
                        name="chunk_by_group",
                    ),
                    models.Index(
                        condition=models.Q(("archived_at__isnull", False)),
                        fields=["space", "at", "id"],
                        name="chunk_archived",
                    ),
                    models.Index(
                        condition=models.Q(("expires_at__isnull", False)),
                        fields=["space", "expires_at"],
                        name="chunk_expiring",
                    ),
                ],
                "constraints": [
                    accounts.constraints.RowSecurity(column="space_id", granted="id", name="chunk_isolated"),
                    accounts.constraints.PartOf(column="message_id", name="chunk_of_message", table="memory_message"),
                    models.UniqueConstraint(fields=("space", "message_id", "part"), name="chunk_made_once"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                ("chunk_id", models.UUIDField(null=True)),
                ("version_id", models.UUIDField(null=True)),
                ("merged_into", models.UUIDField(null=True)),
                ("serial", models.BigIntegerField()),
                ("thread", models.UUIDField()),
                ("at", models.DateTimeField()),
                ("place", models.BigIntegerField()),
                ("tokens", models.IntegerField()),
                ("traits", models.IntegerField()),
                ("terms", accounts.fields.DigestField()),
                ("vector", pgvector.django.halfvec.HalfVectorField(null=True)),
                ("embedder", models.CharField(blank=True, max_length=300)),
                ("valid_to", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField(null=True)),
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
                "indexes": [
                    models.Index(fields=["space", "serial"], name="entry_by_serial"),
                    models.Index(
                        condition=models.Q(("chunk_id__isnull", False)),
                        fields=["space", "chunk_id"],
                        name="entry_by_chunk",
                    ),
                    models.Index(
                        condition=models.Q(("version_id__isnull", False)),
                        fields=["space", "version_id"],
                        name="entry_by_version",
                    ),
                ],
                "constraints": [
                    accounts.constraints.RowSecurity(column="space_id", name="entry_isolated"),
                    accounts.constraints.PartOf(column="chunk_id", name="entry_of_chunk", table="memory_chunk"),
                    accounts.constraints.PartOf(column="version_id", name="entry_of_version", table="memory_version"),
                ],
            },
        ),
        migrations.CreateModel(
            name="File",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                ("size", models.BigIntegerField(default=0)),
                ("digest", accounts.fields.DigestField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("undone", "Undone"),
                        ],
                        max_length=9,
                        null=True,
                    ),
                ),
                ("label", accounts.fields.SealedField(null=True)),
                ("error", accounts.fields.SealedField(null=True)),
                ("pages_read", models.IntegerField(default=0)),
                ("session_id", models.UUIDField(null=True)),
                ("attached_in", accounts.fields.DigestField(null=True)),
                ("kept", models.BooleanField(default=True)),
                ("expires_at", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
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
                "indexes": [
                    models.Index(fields=["space", "session_id"], name="file_by_session"),
                    models.Index(fields=["space", "digest"], name="file_by_digest"),
                    models.Index(fields=["space", "created_at"], name="file_by_time"),
                ],
                "constraints": [
                    accounts.constraints.RowSecurity(column="space_id", name="file_isolated"),
                    accounts.constraints.PartOf(column="session_id", name="file_of_session", table="memory_session"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Flag",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("space_id", models.UUIDField(verbose_name="space")),
                (
                    "kind",
                    models.CharField(
                        choices=[("fact", "Fact"), ("chunk", "Passage")], max_length=8, verbose_name="kind"
                    ),
                ),
                ("item_id", models.UUIDField(verbose_name="item")),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("report", "Reported"),
                            ("instruction", "Instructs the assistant"),
                            ("word", "Listed word"),
                        ],
                        max_length=12,
                        verbose_name="cause",
                    ),
                ),
                ("reason", accounts.fields.SealedField(null=True)),
                ("withheld", models.BooleanField(default=False)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("quarantined", "Quarantined"),
                            ("released", "Released"),
                            ("erased", "Erased"),
                        ],
                        default="open",
                        max_length=12,
                        verbose_name="state",
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="raised")),
                (
                    "author",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "reporter",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="reporter",
                    ),
                ),
            ],
            options={
                "verbose_name": "flag",
                "verbose_name_plural": "review queue",
                "indexes": [models.Index(fields=["space_id", "item_id"], name="flag_by_item")],
            },
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("undone", "Undone"),
                        ],
                        default="waiting",
                        max_length=9,
                    ),
                ),
                ("position", models.BigIntegerField(default=0)),
                ("progress", models.FloatField(default=0)),
                ("imported", models.BigIntegerField(default=0)),
                ("skipped", models.BigIntegerField(default=0)),
                ("errors", accounts.fields.SealedField(null=True)),
                ("merges", models.BooleanField(default=False)),
                ("model_load", models.FloatField(default=0)),
                ("extracting", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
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
                "constraints": [accounts.constraints.RowSecurity(column="space_id", name="import_isolated")],
            },
        ),
        migrations.CreateModel(
            name="JobError",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                ("text", accounts.fields.SealedField()),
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
                "constraints": [accounts.constraints.RowSecurity(column="space_id", name="joberror_isolated")],
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                ("session_id", models.UUIDField()),
                ("client_id", accounts.fields.SealedField()),
                ("client_id_digest", accounts.fields.DigestField()),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("user", "User"),
                            ("assistant", "Assistant"),
                            ("system", "System"),
                            ("tool", "Tool"),
                            ("document", "Document"),
                        ],
                        max_length=9,
                    ),
                ),
                ("name", accounts.fields.SealedField(null=True)),
                ("content", accounts.fields.SealedField()),
                ("content_digest", accounts.fields.DigestField()),
                ("tokens", models.IntegerField()),
                ("at", models.DateTimeField()),
                ("position", models.BigIntegerField()),
                ("import_id", models.UUIDField(null=True)),
                (
                    "used",
                    django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), null=True, size=None),
                ),
                ("unfolded", models.BooleanField()),
                ("off_the_record", models.BooleanField()),
                ("own_expires_at", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField(null=True)),
                ("veiled_at", models.DateTimeField(null=True)),
                (
                    "quarantined_by",
                    django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), null=True, size=None),
                ),
                ("created_at", models.DateTimeField()),
                (
                    "author",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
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
                "indexes": [
                    models.Index(fields=["space", "session_id", "at", "position"], name="message_in_order"),
                    models.Index(
                        condition=models.Q(("unfolded", True)),
                        fields=["space", "session_id", "at", "position"],
                        name="message_unfolded",
                    ),
                    models.Index(fields=["space", "content_digest"], name="message_by_content"),
                    models.Index(
                        condition=models.Q(("import_id__isnull", False)),
                        fields=["space", "import_id", "id"],
                        name="message_by_import",
                    ),
                    models.Index(
                        condition=models.Q(("used__isnull", False)), fields=["space"], name="message_with_memories"
                    ),
                    models.Index(
                        condition=models.Q(("expires_at__isnull", False)),
                        fields=["space", "expires_at"],
                        name="message_expiring",
                    ),
                ],
                "constraints": [
                    accounts.constraints.RowSecurity(column="space_id", name="message_isolated"),
                    accounts.constraints.PartOf(column="session_id", name="message_of_session", table="memory_session"),
                    models.UniqueConstraint(fields=("space", "client_id_digest"), name="message_stored_once"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Preview",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                ("plans", accounts.fields.SealedField()),
                ("asked_in", accounts.fields.DigestField(null=True)),
                ("receipt", accounts.fields.SealedField(null=True)),
                ("expires_at", models.DateTimeField()),
                (
                    "author",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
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
                "constraints": [accounts.constraints.RowSecurity(column="space_id", name="preview_isolated")],
            },
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("index", "Index"),
                            ("embed", "Embed"),
                            ("apply_rules", "Apply Rules"),
                            ("extract", "Extract"),
                            ("summarise", "Summarise"),
                            ("revive", "Revive"),
                            ("merge", "Merge"),
                            ("expire", "Expire"),
                            ("decay", "Decay"),
                            ("retract", "Retract"),
                            ("withdraw", "Withdraw"),
                            ("moderate", "Moderate"),
                            ("import", "Import"),
                            ("extract_import", "Extract Import"),
                            ("undo_import", "Undo Import"),
                            ("read_file", "Read File"),
                            ("finish_file", "Finish File"),
                            ("describe_file", "Describe File"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "queue",
                    models.CharField(
                        choices=[("index", "Index"), ("model", "Model"), ("bulk", "Bulk"), ("files", "Files")],
                        max_length=8,
                    ),
                ),
                ("targets", django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), size=None)),
                ("load", models.FloatField()),
                (
                    "state",
                    models.CharField(
                        choices=[("waiting", "Waiting"), ("running", "Running"), ("failed", "Failed")],
                        default="waiting",
                        max_length=8,
                    ),
                ),
                ("attempts", models.IntegerField(default=0)),
                ("failures", models.IntegerField(default=0)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "space",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.space",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("run", models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="memory.run")),
            ],
            options={
                "verbose_name": "job",
                "verbose_name_plural": "jobs",
                "indexes": [models.Index(fields=["space", "queue", "state", "due_at"], name="job_by_lane")],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("state", "running")), fields=("space", "queue"), name="one_running_per_lane"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Secret",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                ("session_id", models.UUIDField()),
                (
                    "kind",
                    models.CharField(
                        choices=[("password", "Password"), ("key", "Key"), ("card", "Card")], max_length=8
                    ),
                ),
                ("value", accounts.fields.SealedField()),
                ("value_digest", accounts.fields.DigestField()),
                ("released", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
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
                "constraints": [
                    accounts.constraints.RowSecurity(column="space_id", name="secret_isolated"),
                    accounts.constraints.PartOf(column="session_id", name="secret_of_session", table="memory_session"),
                    models.UniqueConstraint(fields=("space", "session_id", "value_digest"), name="secret_held_once"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Session",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                ("name", accounts.fields.SealedField()),
                ("name_digest", accounts.fields.DigestField()),
                ("title", accounts.fields.SealedField(null=True)),
                ("summary", accounts.fields.SealedField(null=True)),
                ("off_the_record", models.BooleanField(db_default=False)),
                ("next_position", models.BigIntegerField()),
                ("created_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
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
                "indexes": [models.Index(fields=["space", "created_at"], name="session_by_time")],
                "constraints": [
                    accounts.constraints.RowSecurity(column="space_id", name="session_isolated"),
                    models.UniqueConstraint(fields=("space", "name_digest"), name="session_by_name"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Share",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                ("item_id", models.UUIDField()),
                ("words", accounts.fields.DigestField()),
                ("target_id", models.UUIDField()),
                (
                    "author",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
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
                "constraints": [accounts.constraints.RowSecurity(column="space_id", name="share_isolated")],
            },
        ),
        migrations.CreateModel(
            name="Statement",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                ("slot", accounts.fields.DigestField()),
                ("value", accounts.fields.DigestField()),
                ("sweeping", models.BooleanField()),
                ("claim", accounts.fields.SealedField()),
                ("message_id", models.UUIDField(null=True)),
                ("import_id", models.UUIDField(null=True)),
                ("fact_id", models.UUIDField(null=True)),
                ("version_id", models.UUIDField(null=True)),
                (
                    "quarantined_by",
                    django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), null=True, size=None),
                ),
                ("own_expires_at", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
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
                "indexes": [
                    models.Index(fields=["space", "slot", "value"], name="statement_by_slot"),
                    models.Index(
                        condition=models.Q(("sweeping", True)), fields=["space", "slot"], name="statement_sweeping"
                    ),
                    models.Index(fields=["space", "message_id"], name="statement_by_message"),
                    models.Index(fields=["space", "fact_id"], name="statement_by_fact"),
                    models.Index(fields=["space", "version_id"], name="statement_by_version"),
                    models.Index(
                        condition=models.Q(("expires_at__isnull", False)),
                        fields=["space", "expires_at"],
                        name="statement_expiring",
                    ),
                ],
                "constraints": [
                    accounts.constraints.RowSecurity(column="space_id", granted="fact_id", name="statement_isolated"),
                    accounts.constraints.PartOf(
                        column="message_id", name="statement_of_message", table="memory_message"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Tombstone",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                (
                    "spans",
                    django.contrib.postgres.fields.ArrayField(base_field=models.IntegerField(), null=True, size=None),
                ),
                ("said_at", models.DateTimeField()),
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
                "constraints": [accounts.constraints.RowSecurity(column="space_id", name="tombstone_isolated")],
            },
        ),
        migrations.CreateModel(
            name="Usage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("messages", models.BigIntegerField()),
                ("calls", models.BigIntegerField()),
                ("input_tokens", models.BigIntegerField()),
                ("output_tokens", models.BigIntegerField()),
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
                "constraints": [models.UniqueConstraint(fields=("user", "day"), name="one_use_a_day")],
            },
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                ("fact_id", models.UUIDField()),
                ("number", models.IntegerField()),
                ("wording", accounts.fields.SealedField()),
                ("confidence", models.FloatField()),
                ("valid_from", models.DateTimeField()),
                ("valid_to", models.DateTimeField(null=True)),
                ("standing", models.BooleanField()),
                ("pinned", models.BooleanField()),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "author",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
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
                "indexes": [
                    models.Index(fields=["space", "fact_id", "number"], name="version_by_fact"),
                    models.Index(fields=["space", "valid_from"], name="version_by_time"),
                ],
                "constraints": [
                    accounts.constraints.RowSecurity(column="space_id", name="version_isolated"),
                    models.UniqueConstraint(
                        condition=models.Q(("standing", True)), fields=("space", "fact_id"), name="one_standing_version"
                    ),
                ],
            },
        ),
    ]
