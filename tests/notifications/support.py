from django.contrib.auth.models import User

from notifications import operations
from notifications.models import NotificationGroup
from streams.definitions.access import COMMAND_LINE
from streams.definitions.models import Job
from streams.runs import operations as runs
from streams.runs.models import Status
from streams.runs.transitions import move


def add_list(solution, name="Ops", emails=("ops@example.com",), **options):
    group = NotificationGroup(solution=solution)
    operations.save_group(group, name=name, emails=emails, **options, by=COMMAND_LINE)
    return group


def listen(job, *events, name="Ops", overdue_minutes=60, **options):
    """A new notification group that hears of a job, or of a solution. Its address is its name."""
    is_job = isinstance(job, Job)
    group = add_list(job.solution if is_job else job, name, **{"emails": [f"{name}@example.com"], **options})
    operations.subscribe(group, job if is_job else None, events, overdue_minutes=overdue_minutes, by=COMMAND_LINE)
    return group


def give_address(actor):
    User.objects.filter(pk=actor.user.pk).update(email=f"{actor.name}@example.com")
    return actor.name


def ends(job, status, why="It broke."):
    """A run that ends by the product's own transitions, without the cost of a process."""
    run = runs.start(job, by=COMMAND_LINE)
    move(run, Status.RUNNING, "Started.")
    move(run, Status(status), why if status == "failed" else f"The run {status}.")
    return run
