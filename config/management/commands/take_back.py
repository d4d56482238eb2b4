import json
import sys
import time
from functools import partial
from typing import Any

from django.core.management import CommandError, CommandParser
from django.utils import timezone

from config.management.base import HeadraceCommand, find_solution
from config.management.foreground import Foreground
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import Solution
from streams.engine.contract import Json
from streams.runs import recovery
from streams.runs.models import Run, Status, Step
from streams.runs.models.service import LOST_AFTER
from streams.takeback import operations, reloading
from streams.takeback.models import Reload
from streams.takeback.representation import preview_json

HINTS = {
    "step": "Give --step NAME.",
    "reason": "Give --reason TEXT.",
    "wrong": "Give --wrong NAME for each, or --all-wrong, or --none-wrong.",
    "later": "Give --later all, --later none, or the ids that --dry-run shows.",
    "accept_irreversible": "To go on, add --accept-irreversible.",
}


class Command(HeadraceCommand):
    help = "Undo a step of a run, so that the right input can be loaded. No worker is needed."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("solution")
        parser.add_argument("run", type=int, nargs="?", help="The run's number.")
        parser.add_argument("--step", help="The step's name, if the run has several.")
        parser.add_argument("--reason", default="")
        wrong = parser.add_mutually_exclusive_group()
        wrong.add_argument(
            "--wrong", action="append", metavar="NAME", help="A file, or a source with a cursor, to skip."
        )
        wrong.add_argument(
            "--all-wrong", dest="wrong", action="store_const", const="all", help="Skip all that it read."
        )
        wrong.add_argument("--none-wrong", dest="wrong", action="store_const", const=[], help="Read all of it again.")
        parser.add_argument("--later", type=_later, metavar="all|none|ID,ID", help="Later steps to take back as well.")
        parser.add_argument("--accept-irreversible", action="store_true", help="Go on, though some cannot be undone.")
        parser.add_argument("--no-reload", action="store_true", help="Leave the good input to the next runs.")
        parser.add_argument("--dry-run", action="store_true", help="Print the preview, and change nothing.")
        parser.add_argument("--json", action="store_true", help="With --dry-run: print it as JSON.")
        parser.add_argument("--keep", action="store_true", help="Keep a result that a take-back has left in doubt.")
        parser.add_argument("--go-on", action="store_true", help="In place of a run: finish the waiting reloads.")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["go_on"] == (options["run"] is not None):
            raise CommandError("Give either a run's number or --go-on.")
        if options["dry_run"] and (options["go_on"] or options["keep"]):
            raise CommandError("--dry-run goes with neither --go-on nor --keep.")
        solution = find_solution(options["solution"])
        _notice_kills(solution)
        try:
            if options["go_on"]:
                reloading.advance(solution.pk)
                self._follow(solution, reloading.live_run(solution.pk))
            elif options["keep"]:
                operations.accept_doubt(_step(solution, options["run"], options["step"]), by=COMMAND_LINE)
            else:
                self._take_back(solution, _step(solution, options["run"], options["step"]), options)
        except Invalid as error:
            raise CommandError(" ".join(f"{each.message} {HINTS[each.place]}" for each in error.faults)) from None

    def _take_back(self, solution: Solution, step: Step, options: Json) -> None:
        choices = {"by": COMMAND_LINE, "wrong": options["wrong"], "later": options["later"]}
        if options["dry_run"]:
            preview = preview_json(operations.preview(step, **choices), COMMAND_LINE)
            self.stdout.write(json.dumps(preview, indent=2) if options["json"] else "\n".join(_lines(preview)))
            return
        choices |= {"accept_irreversible": options["accept_irreversible"], "reload": not options["no_reload"]}
        self._follow(solution, operations.take_back(step, options["reason"], **choices))

    def _follow(self, solution: Solution, run: Run | None) -> None:
        terminal, succeeded = Foreground(self.stdout), True
        while run:
            try:
                terminal.run(partial(_unclaimed, run))
            except Refused:
                time.sleep(0.2)
                _notice_kills(solution)
            run.refresh_from_db()
            if not run.is_live:
                terminal.summarise(run)
                succeeded = run.status == Status.SUCCEEDED
                run = reloading.live_run(solution.pk)
        waiting = list(Reload.objects.filter(solution=solution, done=False))
        for reload in waiting:
            self.stdout.write(f"Not loaded again yet: {reload.trace}. {reload.obstacle}".strip())
        if waiting:
            self.stdout.write(f'Restart or dismiss any run that has failed. Then: take_back "{solution}" --go-on')
        if waiting or not succeeded:
            sys.exit(1)


def _later(text: str) -> str | list[int]:
    return "all" if text == "all" else [] if text == "none" else list(map(int, text.split(",")))


def _step(solution: Solution, number: int, name: str | None) -> Step:
    run = solution.runs.filter(pk=number).first()
    if run is None:
        raise CommandError(f'"{solution}" has no run {number}.')
    if name is None:
        return operations.only_step(run)
    steps = {step.name: step for step in run.current_steps()}
    if name not in steps:
        raise CommandError(f'Run {number} has no step "{name}". It has: {", ".join(steps)}.')
    return steps[name]


def _notice_kills(solution: Solution) -> None:
    recovery.fail_lost_runs(Run.objects.filter(solution=solution), timezone.now() - 3 * LOST_AFTER)


def _unclaimed(run: Run) -> Run:
    if free := Run.objects.live().select_for_update().filter(pk=run.pk, token="").first():
        return free
    raise Refused("A worker has it.")


def _lines(preview: Json) -> list[str]:
    lines = [f'"{preview["name"]}" in run {preview["run"]}, for {preview["business_date"]}', *_fate(preview)]
    lines += [
        f"  {'Stays skipped' if each['wrong'] else 'Is read again'}: {each['name']}" for each in preview["deliveries"]
    ]
    for each in preview["later"]:
        fate = "taken back as well" if each["taken"] else "left"
        lines.append(f'Later step {each["step"]}, "{each["name"]}" in run {each["run"]}: {fate}. {each["why"]}')
        lines += _fate(each) if each["taken"] else [f"  {each['obstacle']}"] * bool(each["obstacle"])
    return lines


def _fate(step: Json) -> list[str]:
    headings = {"goes": "Goes", "stays": "Cannot be undone", "unavailable": "Has gone or changed"}
    lines = [f"  {heading}: {line}" for key, heading in headings.items() for line in step[key]]
    if step["doubles"] and step["reloads"]:
        lines.append("  Loading it again delivers its good records a second time.")
    if step.get("waits_for"):
        lines.append(f'  It is not repeated, as "{step["waits_for"]}" is still wrong.')
    return lines
