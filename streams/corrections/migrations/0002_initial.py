import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("corrections", "0001_initial"),
        ("definitions", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="correction",
            name="solution",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="corrections",
                to="definitions.solution",
            ),
        ),
        migrations.AddField(
            model_name="change",
            name="correction",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="changes", to="corrections.correction"
            ),
        ),
    ]
