"""How many rejects a step may have before it fails."""

from decimal import Decimal
from typing import NoReturn

from streams.engine.contract import TooManyRejects, Work
from streams.engine.execution.accounts import Accounts
from streams.engine.execution.routes import Routes
from streams.engine.execution.texts import counted

DEFAULT_COUNT = 100_000
DEFAULT_PERCENT = Decimal(10)
# Whatever is accepted. Each reject takes a little memory here, and becomes a row that a person must deal with.
MOST_REJECTS = 2_000_000
REMEDY = "Nothing was written. Mend the cause and restart, or restart and accept the rejects."


class Limits:
    def __init__(self, work: Work, accounts: Accounts, routes: Routes) -> None:
        self.work = work
        self.accounts = accounts
        self.routes = routes
        self.count: int | None = None
        self.percent: Decimal | None = None
        stated = work.definition.get("max_rejects")
        if work.accept_rejects or work.reprocess:
            return
        if stated is None:
            self.count, self.percent = DEFAULT_COUNT, DEFAULT_PERCENT
        elif str(stated).endswith("%"):
            self.percent = Decimal(stated[:-1])
        else:
            self.count = int(stated)

    def check_count(self) -> None:
        """Called while records are read, because reading on cannot bring a count down."""
        stopped = f"The step was stopped at {counted(self.accounts.rejected, 'reject')}"
        if self.count is not None and self.accounts.rejected > self.count:
            self._fail(f"{stopped}, over the limit of {self.count:,}.")
        if self.accounts.rejected > MOST_REJECTS:
            remedy = "Nothing was written. Mend the cause, or filter such records out, and restart."
            self._fail(f"{stopped}, and no step can keep more than {MOST_REJECTS:,}.", remedy)

    def check_all(self, read: int, references_read: int) -> None:
        rejected = {name: tally.rejected for name, tally in self.accounts.tallies.items() if tally.rejected}
        # Judged apart, so that a large reference hides no share and a small input fails for none of a reference's.
        in_references = sum(count for name, count in rejected.items() if name not in self.routes.delivering)
        self._check_share(self.accounts.rejected - in_references, read, "")
        self._check_share(in_references, references_read, " for references")
        if self.work.accept_rejects:
            return
        for name, count in rejected.items():
            if lookup := self.routes.misleading.get(name):
                self._fail(
                    f'"{name}" has {counted(count, "reject")}. That leaves the reference of "{lookup}" incomplete, '
                    "so records could pass with missing or wrong values."
                )

    def _check_share(self, rejected: int, read: int, purpose: str) -> None:
        if self.percent is not None and rejected * 100 > read * self.percent:
            self._fail(
                f"{rejected:,} of {read:,} records read{purpose} {'was' if rejected == 1 else 'were'} rejected, "
                f"over the limit of {self.percent}%."
            )

    def _fail(self, finding: str, remedy: str = REMEDY) -> NoReturn:
        groups = sorted(self.accounts.groups.values(), key=lambda group: -group.count)
        commonest = f'Most often, at "{groups[0].element}": {groups[0].examples[0]}'
        raise TooManyRejects(f"{finding} {commonest.rstrip('.')}. {remedy}", groups)
