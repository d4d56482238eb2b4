import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import streams.definitions.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("definitions", "0001_initial"),
        ("django_q", "0019_alter_task_options_alter_ormq_key_alter_ormq_lock_and_more"),
    ]

    operations = [
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("name", models.CharField(max_length=200)),
                ("purpose", models.CharField(blank=True, max_length=20)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("stopping", "Stopping"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                            ("cancelled", "Cancelled"),
                            ("skipped", "Skipped"),
                        ],
                        default="queued",
                        max_length=10,
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                ("attempt", models.PositiveIntegerField(default=1)),
                ("business_date", models.DateField()),
                ("rejected", models.PositiveBigIntegerField(default=0)),
                ("started_by", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("queued_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("slot", models.DateTimeField(null=True)),
                (
                    "skip_reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("held", "the schedule was held after a failure"),
                            ("overlap", "an earlier run was still going"),
                            ("missed", "Headrace was down"),
                        ],
                        max_length=10,
                    ),
                ),
                ("last_slot", models.DateTimeField(null=True)),
                ("slot_count", models.PositiveIntegerField(default=0)),
                ("skipped_dates", models.JSONField(default=list)),
                ("period", models.BigIntegerField(null=True)),
                ("later_dates", models.JSONField(default=list)),
                ("holds", models.BooleanField(default=False)),
                ("dismissed_at", models.DateTimeField(null=True)),
                ("dismissal_note", models.TextField(blank=True)),
                ("token", models.CharField(blank=True, max_length=32)),
                ("owner", models.JSONField(null=True)),
                ("heartbeat_at", models.DateTimeField(null=True)),
                ("stop_as", models.CharField(blank=True, max_length=10)),
                ("pool", models.CharField(default="default", max_length=60)),
                ("not_before", models.DateTimeField(default=django.utils.timezone.now)),
                ("message_id", models.BigIntegerField(null=True)),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="runs",
                        to="definitions.job",
                    ),
                ),
                (
                    "solution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="definitions.solution"
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("pool", models.CharField(max_length=60)),
                ("host", models.CharField(max_length=255)),
                ("pid", models.PositiveIntegerField(verbose_name="process")),
                ("process", models.JSONField()),
                ("disk", models.CharField(blank=True, max_length=40)),
                ("slots", models.PositiveIntegerField(verbose_name="runs at a time")),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("seen_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="last heartbeat")),
            ],
            options={
                "ordering": ["pool", "host", "pid"],
            },
        ),
        migrations.CreateModel(
            name="Cursor",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("owner", models.CharField(db_index=True, max_length=40)),
                ("element", models.CharField(max_length=100)),
                ("run_number", models.BigIntegerField()),
                ("step_number", models.BigIntegerField(null=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("value", streams.definitions.fields.OrderedJSONField()),
                (
                    "solution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="definitions.solution"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="KeyBatch",
            fields=[
                ("owner", models.CharField(db_index=True, max_length=40)),
                ("element", models.CharField(max_length=100)),
                ("run_number", models.BigIntegerField()),
                ("step_number", models.BigIntegerField(null=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("business_date", models.DateField()),
                ("content", models.BinaryField()),
                ("first_arrival", models.BigIntegerField(null=True)),
                (
                    "solution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="definitions.solution"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("position", models.PositiveIntegerField()),
                ("name", models.CharField(max_length=402)),
                ("part", models.CharField(blank=True, max_length=40)),
                ("options", models.JSONField(default=dict)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("stopping", "Stopping"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                            ("cancelled", "Cancelled"),
                            ("skipped", "Skipped"),
                        ],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                ("trouble", models.JSONField(default=dict)),
                ("progress", models.CharField(blank=True, max_length=200)),
                ("counts", models.JSONField(default=dict)),
                ("attempt", models.PositiveIntegerField(default=1)),
                ("retry", models.PositiveIntegerField(default=0)),
                ("superseded", models.BooleanField(default=False)),
                ("version", models.PositiveIntegerField(null=True)),
                ("exclusive", models.CharField(blank=True, max_length=40)),
                ("taken_back_in", models.BigIntegerField(null=True)),
                (
                    "stream",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="steps",
                        to="definitions.stream",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="steps", to="runs.run"),
                ),
            ],
            options={
                "ordering": ["position", "id"],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("attempt", models.PositiveIntegerField()),
                ("kind", models.CharField(max_length=20)),
                ("level", models.CharField(default="info", max_length=10)),
                ("element", models.CharField(blank=True, max_length=100)),
                ("message", models.TextField()),
                ("unannounced", models.BooleanField(default=False)),
                (
                    "step",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="events", to="runs.step"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="events", to="runs.run"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("rule", models.JSONField()),
                ("published_at", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="schedule", to="definitions.job"
                    ),
                ),
                (
                    "timer",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="django_q.schedule",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Stage",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("type", models.CharField(max_length=20)),
                ("disk", models.CharField(blank=True, max_length=40)),
                ("definition", streams.definitions.fields.OrderedJSONField()),
                (
                    "state",
                    models.CharField(
                        choices=[("staging", "Staging"), ("intended", "Intended"), ("committed", "Committed")],
                        default="staging",
                        max_length=10,
                    ),
                ),
                ("plans", streams.definitions.fields.OrderedJSONField(null=True)),
                ("counts", models.JSONField(default=dict)),
                ("error", models.TextField(blank=True)),
                ("tries", models.PositiveIntegerField(default=0)),
                ("retry_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "step",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, related_name="stage", to="runs.step"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Audit",
            fields=[
                (
                    "step",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="audit",
                        serialize=False,
                        to="runs.step",
                    ),
                ),
                ("business_date", models.DateField()),
                ("tallies", models.JSONField()),
                ("read", models.JSONField()),
                ("written", models.JSONField()),
                (
                    "stream",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="definitions.stream",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LedgerLine",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("owner", models.CharField(db_index=True, max_length=40)),
                ("element", models.CharField(max_length=100)),
                ("run_number", models.BigIntegerField()),
                ("step_number", models.BigIntegerField(null=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("name", models.TextField()),
                ("digest", models.CharField(max_length=128)),
                ("size", models.BigIntegerField()),
                ("stamp", models.TextField(blank=True)),
                ("records", models.TextField(blank=True, default="")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("seen", "seen"),
                            ("skipped", "skipped by an operator"),
                            ("approved", "to be read"),
                            ("taken_back", "taken back"),
                        ],
                        default="seen",
                        max_length=10,
                    ),
                ),
                (
                    "solution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="definitions.solution"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("owner", "element", "name", "digest"), name="one_ledger_line")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="step",
            index=models.Index(fields=["stream", "-id"], name="step_by_stream"),
        ),
        migrations.AddConstraint(
            model_name="step",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "running")), fields=("stream",), name="one_running_step_per_stream"
            ),
        ),
        migrations.AddConstraint(
            model_name="step",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "running"), models.Q(("exclusive", ""), _negated=True)),
                fields=("exclusive",),
                name="one_exclusive_step",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["status", "-id"], name="run_by_status"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["job", "-id"], name="run_by_job"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("holds", True)), fields=["job"], name="run_holding"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["solution", "status", "-id"], name="run_by_solution_status"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["solution", "job", "-id"], name="run_by_solution_job"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["solution", "rejected"], name="run_with_rejects"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status__in", ("queued", "running", "stopping"))),
                fields=("job",),
                name="one_live_run_per_job",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("slot__isnull", False)), fields=("job", "slot"), name="one_run_per_slot"
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(condition=models.Q(("unannounced", True)), fields=["id"], name="event_unannounced"),
        ),
        migrations.AddIndex(
            model_name="audit",
            index=models.Index(fields=["stream", "business_date", "step"], name="audit_by_date"),
        ),
    ]
