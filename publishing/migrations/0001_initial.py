import uuid

import django.db.models.deletion
from django.db import migrations, models

import streams.definitions.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("definitions", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Table",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=63)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("read", "extracted"),
                            ("script", "extracted by script"),
                            ("networked", "networked"),
                            ("level", "level"),
                            ("grain", "measure grain"),
                        ],
                        editable=False,
                        max_length=10,
                    ),
                ),
                ("definition", streams.definitions.fields.OrderedJSONField(editable=False)),
                (
                    "solution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tables", to="definitions.solution"
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Content",
            fields=[
                (
                    "table",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="content",
                        serialize=False,
                        to="publishing.table",
                    ),
                ),
                ("stored", streams.definitions.fields.OrderedJSONField()),
                ("run_number", models.BigIntegerField()),
                ("business_date", models.DateField()),
                ("published_at", models.DateTimeField()),
                ("rows", models.PositiveBigIntegerField()),
                ("preview", streams.definitions.fields.OrderedJSONField()),
                ("findings", streams.definitions.fields.OrderedJSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="Grain",
            fields=[
                (
                    "table",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        parent_link=True,
                        primary_key=True,
                        related_name="as_grain",
                        serialize=False,
                        to="publishing.table",
                    ),
                ),
            ],
            options={
                "verbose_name": "measure grain",
                "ordering": ["name"],
            },
            bases=("publishing.table",),
        ),
        migrations.CreateModel(
            name="Consent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("awaited", models.CharField(blank=True, max_length=200)),
                (
                    "reader",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="definitions.solution",
                    ),
                ),
                (
                    "table",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="consents", to="publishing.table"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Hierarchy",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200)),
                (
                    "solution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="hierarchies",
                        to="definitions.solution",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "hierarchies",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="PublishingGroup",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200)),
                (
                    "solution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="publishing_groups",
                        to="definitions.solution",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Warehouse",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("schema", models.CharField(blank=True, max_length=63)),
                ("key", models.UUIDField(default=uuid.uuid4, editable=False)),
                ("version", models.PositiveBigIntegerField(default=0, editable=False)),
                (
                    "connection",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="+",
                        to="definitions.connection",
                    ),
                ),
                (
                    "solution",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="warehouse", to="definitions.solution"
                    ),
                ),
            ],
            options={
                "ordering": ["solution__name"],
            },
        ),
        migrations.CreateModel(
            name="Level",
            fields=[
                (
                    "table",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        parent_link=True,
                        primary_key=True,
                        related_name="as_level",
                        serialize=False,
                        to="publishing.table",
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                (
                    "hierarchy",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="levels", to="publishing.hierarchy"
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
            },
            bases=("publishing.table",),
        ),
        migrations.CreateModel(
            name="GrainLevel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.JSONField(default=list)),
                (
                    "grain",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="levels", to="publishing.grain"
                    ),
                ),
                (
                    "level",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT, related_name="uses", to="publishing.level"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                (
                    "table",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        parent_link=True,
                        primary_key=True,
                        related_name="as_source",
                        serialize=False,
                        to="publishing.table",
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[("enabled", "Enabled"), ("ignored", "Ignored")], default="enabled", max_length=10
                    ),
                ),
                ("reads", models.JSONField(default=list, editable=False)),
                ("groups", models.ManyToManyField(related_name="sources", to="publishing.publishinggroup")),
                (
                    "origin",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="networked_as",
                        to="publishing.table",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
            bases=("publishing.table",),
        ),
        migrations.AddField(
            model_name="level",
            name="source",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.RESTRICT, related_name="levels", to="publishing.source"
            ),
        ),
        migrations.AddField(
            model_name="grain",
            name="source",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.RESTRICT, related_name="grains", to="publishing.source"
            ),
        ),
        migrations.AddConstraint(
            model_name="table",
            constraint=models.UniqueConstraint(fields=("solution", "name"), name="one_table_per_name"),
        ),
        migrations.AddConstraint(
            model_name="consent",
            constraint=models.UniqueConstraint(fields=("table", "reader"), name="one_consent_per_reader"),
        ),
        migrations.AddConstraint(
            model_name="consent",
            constraint=models.CheckConstraint(
                condition=models.Q(("reader__isnull", True), ("awaited", ""), _connector="XOR"),
                name="consent_names_one_reader",
            ),
        ),
        migrations.AddConstraint(
            model_name="hierarchy",
            constraint=models.UniqueConstraint(fields=("solution", "name"), name="one_hierarchy_per_name"),
        ),
        migrations.AddConstraint(
            model_name="publishinggroup",
            constraint=models.UniqueConstraint(fields=("solution", "name"), name="one_publishing_group_per_name"),
        ),
    ]
