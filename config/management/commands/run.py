import json
import sys
from typing import Any

from django.core.management import CommandError, CommandParser
from django.db import transaction
from django.utils import timezone

from config.management.base import HeadraceCommand, day, find_job, find_solution
from config.management.foreground import Foreground
from streams.definitions.access import COMMAND_LINE
from streams.definitions.models import Job
from streams.runs import operations, periods, recovery
from streams.runs.models import Run, Status
from streams.runs.models.service import LOST_AFTER
from streams.runs.representation import run_json


class Command(HeadraceCommand):
    help = "Run a stream or a group in the foreground. No worker is needed."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("solution")
        parser.add_argument("name", help="The stream or group.")
        parser.add_argument("--date", type=day, metavar="YYYY-MM-DD", help="The business date. Today by default.")
        parser.add_argument("--until", type=day, metavar="YYYY-MM-DD", help="Run for each date from --date to this.")
        parser.add_argument("--every", choices=periods.UNITS, default="day", help="With --until: the dates' spacing.")
        parser.add_argument("--skipped", action="store_true", help="Run the dates of its latest skipped stretch.")
        parser.add_argument("--dry-run", action="store_true", help="Print the business dates, and run nothing.")
        parser.add_argument("--restart", action="store_true", help="Continue its failed or stopped run.")
        parser.add_argument("--accept-rejects", action="store_true", help="With --restart: lift the reject limits.")
        parser.add_argument(
            "--changed-files", choices=["read", "skip"], help="With --restart: decide on files sent again, changed."
        )
        parser.add_argument("--json", action="store_true", help="Print only the run, as JSON, on standard output.")

    def handle(self, *args: Any, **options: Any) -> None:
        if not options["restart"] and (options["accept_rejects"] or options["changed_files"]):
            raise CommandError("--accept-rejects and --changed-files go with --restart.")
        if options["until"] and not options["date"]:
            raise CommandError("--until goes with --date, which is the period's first date.")
        if sum(bool(options[name]) for name in ("restart", "until", "skipped")) > 1:
            raise CommandError("Choose one of --restart, --until and --skipped.")
        job = find_job(find_solution(options["solution"]), options["name"])
        # With no service running, nobody else would notice that an earlier run's process was killed.
        recovery.fail_lost_runs(Run.objects.filter(solution=job.solution_id), timezone.now() - 3 * LOST_AFTER)
        terminal = Foreground(self.stderr if options["json"] else self.stdout)
        if options["dry_run"]:
            with transaction.atomic():
                run = _queue(job, options)
                transaction.set_rollback(True)
            self.stdout.write("\n".join([run.business_date.isoformat(), *run.later_dates]))
            return
        run = terminal.run(lambda: _queue(job, options))
        if options["json"]:
            self.stdout.write(json.dumps(run_json(run, pools=[run.pool]), indent=2))
        else:
            terminal.summarise(run)
        if run.status != Status.SUCCEEDED:
            sys.exit(1)


def _queue(job: Job, options: dict[str, Any]) -> Run:
    if options["restart"]:
        return _restart(job, options)
    if options["until"]:
        return periods.run_period(job, options["date"], options["until"], options["every"], by=COMMAND_LINE)
    if not options["skipped"]:
        return operations.start(job, by=COMMAND_LINE, business_date=options["date"])
    stretch = job.runs.filter(status=Status.SKIPPED, dismissed_at=None).first()
    if stretch is None:
        raise CommandError(f'"{job}" has no skipped slots left to run.')
    return periods.catch_up(stretch, by=COMMAND_LINE)


def _restart(job: Job, options: dict[str, Any]) -> Run:
    ended_early = job.runs.filter(status__in=(Status.FAILED, Status.STOPPED), dismissed_at=None)
    run = (ended_early.filter(business_date=options["date"]) if options["date"] else ended_early).first()
    if run is None:
        on_date = f" for {options['date']}" if options["date"] else ""
        raise CommandError(operations.why_busy(job.pk) or f'"{job}" has no failed or stopped run{on_date} to restart.')
    decisions = {key: options[key] for key in ("accept_rejects", "changed_files")}
    operations.restart(run, by=COMMAND_LINE, **decisions)
    return run
