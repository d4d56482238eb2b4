from typing import Any

from django.core.management import CommandError, CommandParser

from config.management.base import HeadraceCommand, find_solution
from publishing.models import Source
from publishing.owners import SourceOwner
from streams.corrections.owners import Owner, StreamOwner
from streams.definitions.access import COMMAND_LINE
from streams.definitions.models import Solution, Stream
from streams.runs.models import LedgerLine
from streams.takeback import cursors, ledgers


class Command(HeadraceCommand):
    help = "Show which files a stream or a publishing source has read and where its cursors stand, or change that."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("solution")
        parser.add_argument("name", help="The stream.")
        parser.add_argument("--publishing", action="store_true", help="The name is that of a publishing source.")
        change = parser.add_mutually_exclusive_group()
        change.add_argument("--read-again", metavar="FILE", help="Have the next run read this skipped file.")
        change.add_argument("--skip", metavar="FILE", help="Skip this file, which was to be read.")
        change.add_argument("--cursor", metavar="VALUE", help='Read the rows from this value on. "" for every row.')
        parser.add_argument("--after", action="store_true", help="With --cursor: leave out the rows at the value.")
        parser.add_argument("--source", help="With --cursor: the source's id, if several have a cursor.")

    def handle(self, *args: Any, **options: Any) -> None:
        owner = _owner(find_solution(options["solution"]), options["name"], options["publishing"])
        lines = ledgers.lines_of(owner)
        if options["cursor"] is not None:
            cursors.set_cursor(
                owner, options["cursor"], by=COMMAND_LINE, source=options["source"], after=options["after"]
            )
        elif options["after"] or options["source"]:
            raise CommandError("--after and --source go with --cursor.")
        elif name := options["read_again"] or options["skip"]:
            lines = lines.filter(name=name)
            allowed = ledgers.why_not_read_again if options["read_again"] else ledgers.why_not_skip
            line = min(lines, key=lambda line: bool(allowed(line)), default=None)
            if line is None:
                raise CommandError(f'The ledger of "{owner}" has no file "{name}".')
            (ledgers.read_again if options["read_again"] else ledgers.skip)(line, by=COMMAND_LINE)
        for each in cursors.cursors_of(owner):
            stale = " (for another table, column or key)" if each.is_stale else ""
            self.stdout.write(f'The cursor of "{each.source["id"]}" stands at {each.value or "the first row"}{stale}.')
        for line in lines.reverse().iterator():
            self.stdout.write(_row(line))


def _owner(solution: Solution, name: str, publishing: bool) -> Owner:
    if not publishing and (stream := Stream.objects.filter(solution=solution, name=name).first()):
        return StreamOwner(stream)
    if source := Source.objects.filter(solution=solution, name=name).first():
        return SourceOwner(source)
    raise CommandError(f'"{solution}" has no {"" if publishing else "stream or "}publishing source named "{name}".')


def _row(line: LedgerLine) -> str:
    name = line.name if line.name.isprintable() else ascii(line.name)
    return f"run {line.run_number:<7} {line.get_state_display():<23} {line.digest[:12]}  {line.element}: {name}"
