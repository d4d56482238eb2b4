import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("definitions", "0001_initial"),
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="KeptAside",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("item", models.JSONField()),
                ("disk", models.CharField(blank=True, max_length=40)),
                ("until", models.DateTimeField()),
                (
                    "solution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="definitions.solution"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Trace",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("stage", models.UUIDField()),
                ("read", models.JSONField()),
                ("written", models.JSONField()),
                ("met_steps", models.JSONField()),
                ("seen_until", models.DateTimeField(null=True)),
                ("doubt", models.TextField(blank=True)),
                ("doubted_at", models.DateTimeField(null=True)),
                (
                    "step",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="trace", to="runs.step"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Reload",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("requested_by", models.CharField(max_length=200)),
                ("files", models.JSONField()),
                ("writers", models.JSONField()),
                ("spared", models.JSONField(default=list)),
                ("as_then", models.JSONField(default=list)),
                ("corrections", models.TextField()),
                ("feeds", models.BooleanField()),
                ("done", models.BooleanField(default=False)),
                ("obstacle", models.TextField(blank=True)),
                (
                    "run",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="runs.run"
                    ),
                ),
                (
                    "solution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="definitions.solution"
                    ),
                ),
                (
                    "trace",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="takeback.trace"
                    ),
                ),
            ],
            options={
                "ordering": ["trace"],
            },
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("seen_until__isnull", False)), fields=["seen_until"], name="trace_taken_back"
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("doubted_at__isnull", False)), fields=["doubted_at"], name="trace_doubted"
            ),
        ),
    ]
