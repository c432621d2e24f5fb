import uuid

import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models

import accounts.constraints
import accounts.fields


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_revocation_and_retention"),
        ("memory", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="import",
            name="skip_counts",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="message",
            name="other_import_ids",
            field=django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="parent_digest",
            field=accounts.fields.DigestField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="quarantined_as_echo",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="session",
            name="attachment_ids",
            field=django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), null=True),
        ),
        migrations.AddField(
            model_name="session",
            name="off_the_record_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="statement",
            name="other_import_ids",
            field=django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), null=True),
        ),
        migrations.AddField(
            model_name="tombstone",
            name="cause",
            field=models.SmallIntegerField(
                choices=[(0, "Forgotten"), (1, "Off The Record"), (2, "Retention")], db_default=0
            ),
        ),
        migrations.AlterField(
            model_name="flag",
            name="cause",
            field=models.CharField(
                choices=[
                    ("report", "Reported"),
                    ("instruction", "Instructs the assistant"),
                    ("word", "Listed word"),
                    ("repeat", "Repeats a quarantined item"),
                ],
                max_length=12,
                verbose_name="cause",
            ),
        ),
        migrations.AlterField(
            model_name="job",
            name="kind",
            field=models.CharField(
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
                    ("anonymise", "Anonymise"),
                    ("erase_echoes", "Erase Echoes"),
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
        migrations.CreateModel(
            name="ErasureTrace",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                ("trace", accounts.fields.SealedField()),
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
                "constraints": [accounts.constraints.RowSecurity(column="space_id", name="erasuretrace_isolated")],
            },
        ),
        migrations.CreateModel(
            name="QuarantinedSentence",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "space", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4)),
                ("item_id", models.UUIDField()),
                ("digest", accounts.fields.DigestField()),
                ("word_count", models.IntegerField()),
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
                "constraints": [
                    accounts.constraints.RowSecurity(column="space_id", name="quarantinedsentence_isolated")
                ],
            },
        ),
    ]
