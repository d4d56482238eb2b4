import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("corrections", "0002_initial"),
        ("definitions", "0001_initial"),
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="reprocessing",
            name="run",
            field=models.OneToOneField(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="runs.run"
            ),
        ),
        migrations.AddField(
            model_name="reprocessing",
            name="solution",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="definitions.solution"
            ),
        ),
        migrations.AddIndex(
            model_name="correction",
            index=models.Index(fields=["owner", "status", "element", "error"], name="correction_by_error"),
        ),
        migrations.AddIndex(
            model_name="correction",
            index=models.Index(fields=["status", "solution", "owner"], name="correction_by_status"),
        ),
        migrations.AddConstraint(
            model_name="correction",
            constraint=models.UniqueConstraint(
                condition=models.Q(("fingerprint", ""), _negated=True),
                fields=("owner", "element", "fingerprint"),
                name="one_entry_per_record",
            ),
        ),
        migrations.AddIndex(
            model_name="change",
            index=models.Index(
                condition=models.Q(("step_number__isnull", False)), fields=["step_number"], name="change_by_step"
            ),
        ),
    ]
