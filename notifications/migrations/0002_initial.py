import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("definitions", "0001_initial"),
        ("notifications", "0001_initial"),
        ("runs", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="message",
            name="run",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="runs.run"
            ),
        ),
        migrations.AddField(
            model_name="message",
            name="solution",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="definitions.solution"
            ),
        ),
        migrations.AddField(
            model_name="notificationgroup",
            name="solution",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="notification_groups",
                to="definitions.solution",
            ),
        ),
        migrations.AddField(
            model_name="notificationgroup",
            name="users",
            field=models.ManyToManyField(related_name="+", to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name="message",
            name="group",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="notifications.notificationgroup",
            ),
        ),
        migrations.AddField(
            model_name="outage",
            name="job",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="definitions.job"
            ),
        ),
        migrations.AddField(
            model_name="reminder",
            name="run",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"),
        ),
        migrations.AddField(
            model_name="subscription",
            name="group",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="subscriptions",
                to="notifications.notificationgroup",
            ),
        ),
        migrations.AddField(
            model_name="subscription",
            name="job",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="subscriptions",
                to="definitions.job",
            ),
        ),
        migrations.AddConstraint(
            model_name="fold",
            constraint=models.UniqueConstraint(fields=("job", "recipient", "kind", "place"), name="one_fold"),
        ),
        migrations.AddConstraint(
            model_name="maildomain",
            constraint=models.UniqueConstraint(fields=("solution", "name"), name="one_mail_domain_per_name"),
        ),
        migrations.AddConstraint(
            model_name="notificationgroup",
            constraint=models.UniqueConstraint(fields=("solution", "name"), name="one_notification_group_per_name"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["state", "next_try_at"], name="message_by_state"),
        ),
        migrations.AddConstraint(
            model_name="outage",
            constraint=models.UniqueConstraint(fields=("job", "purpose"), name="one_outage"),
        ),
        migrations.AddConstraint(
            model_name="reminder",
            constraint=models.UniqueConstraint(fields=("run", "attempt", "recipient"), name="one_reminder"),
        ),
        migrations.AddConstraint(
            model_name="subscription",
            constraint=models.UniqueConstraint(fields=("group", "job"), name="one_subscription_per_job"),
        ),
        migrations.AddConstraint(
            model_name="subscription",
            constraint=models.UniqueConstraint(
                condition=models.Q(("job__isnull", True)), fields=("group",), name="one_solution_subscription"
            ),
        ),
    ]
