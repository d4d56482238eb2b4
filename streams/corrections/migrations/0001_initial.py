import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Change",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("actor", models.CharField(max_length=200)),
                (
                    "action",
                    models.CharField(
                        choices=[
                            ("edited", "Edited"),
                            ("discarded", "Discarded"),
                            ("reopened", "Reopened"),
                            ("delivered", "Delivered"),
                            ("rejected", "Rejected again"),
                            ("closed", "Closed"),
                        ],
                        max_length=10,
                    ),
                ),
                ("note", models.TextField(blank=True)),
                ("before_json", models.TextField(default="null")),
                ("after_json", models.TextField(default="null")),
                ("run_number", models.BigIntegerField(null=True)),
                ("step_number", models.BigIntegerField(null=True)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Correction",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("owner", models.CharField(max_length=40)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("queued", "Queued"),
                            ("resolved", "Resolved"),
                            ("discarded", "Discarded"),
                        ],
                        default="open",
                        max_length=10,
                    ),
                ),
                ("element", models.CharField(max_length=120)),
                ("cause", models.TextField()),
                ("error", models.CharField(max_length=16)),
                ("reason", models.TextField()),
                ("field", models.TextField(blank=True)),
                ("file", models.TextField(blank=True)),
                ("line", models.BigIntegerField(null=True)),
                ("content_json", models.TextField()),
                ("original_json", models.TextField(blank=True)),
                ("layout_json", models.TextField()),
                ("edited", models.BooleanField(default=False)),
                ("fingerprint", models.CharField(blank=True, max_length=64)),
                ("business_date", models.DateField()),
                ("dates", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("run_number", models.BigIntegerField()),
                ("step_number", models.BigIntegerField(db_index=True)),
                ("arrival", models.BigIntegerField(default=0)),
                ("parent_number", models.BigIntegerField(null=True)),
                ("reprocessing_number", models.BigIntegerField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Reprocessing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("owner", models.CharField(max_length=40)),
                ("requested_by", models.CharField(max_length=200)),
                ("later_streams", models.BooleanField()),
                ("restored_dates", models.JSONField(default=list)),
            ],
        ),
    ]
