"""What Headrace's commands share."""

from argparse import ArgumentTypeError
from datetime import date
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from streams.definitions.errors import Declined
from streams.definitions.models import Job, Solution


class HeadraceCommand(BaseCommand):
    # The checks load the whole admin, which would double the time of a short run.
    requires_system_checks: list[str] = []

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except Declined as error:
            raise CommandError(str(error)) from None
        except DatabaseError as error:
            raise CommandError(_explain(error)) from None


def needs_migrating() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def find_solution(name: str) -> Solution:
    if solution := Solution.objects.filter(name=name).first():
        return solution
    known = ", ".join(f'"{name}"' for name in Solution.objects.values_list("name", flat=True)[:20])
    raise CommandError(f'There is no solution named "{name}". ' + (f"There are: {known}." if known else "Import one."))


def find_job(solution: Solution, name: str) -> Job:
    if job := solution.jobs.filter(name=name).first():
        return job
    known = ", ".join(f'"{name}"' for name in solution.jobs.values_list("name", flat=True)[:20]) or "none"
    raise CommandError(f'"{solution}" has no stream or group named "{name}". It has: {known}.')


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f'"{text}" is not a date. Give it as YYYY-MM-DD.') from None


def _explain(error: DatabaseError) -> str:
    try:
        if needs_migrating():
            return "The database is not set up for this version of Headrace. Run the `migrate` command first."
    except DatabaseError:
        pass
    return f"The database could not be used: {str(error).strip()}"
