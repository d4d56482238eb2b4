import pytest

from publishing.engine.layout import Layout
from publishing.operations.sources import source_entry
from publishing.operations.tables import share
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Forbidden, Invalid
from streams.definitions.models import Role
from streams.definitions.solutions import create_solution
from tests.publishing.support import define, edit, fails, query, script, source, tables
from tests.support import succeeds

RATES = {"name": "rates", "networked": {"solution": "CRM", "table": "tariff"}}


def provide(price=5, **options):
    return define(script("tariff", f"select {price} as price", **options), solution="CRM")


def test_a_networked_table_is_read_in_place_and_follows_its_solution(solution):
    succeeds(provide(shared_with=["Billing"]))
    task = define(RATES, script("double", "select 2 * price from rates"))
    succeeds(task)
    assert query(solution, "from double") == [(10,)]
    assert max(file.stat().st_nlink for file in Layout(solution.folder).data.glob("*/*")) == 2

    theirs = provide(7, shared_with=["Billing"])
    edit("tariff", name="prices")
    succeeds(theirs)
    succeeds(task)
    assert query(solution, "from rates, double") == [(7, 14)]
    assert source_entry(source("rates"))["networked"] == {"solution": "CRM", "table": "prices"}


def test_a_table_is_networked_only_with_the_consent_of_its_solution(solution, member):
    provide()
    with pytest.raises(Invalid, match='"CRM" shares no table "tariff" with "Billing"'):
        define(RATES)
    with pytest.raises(Forbidden):
        share(source("tariff"), solution, True, by=member(Role.EDITOR))


def test_withdrawn_consent_stops_the_scripts_and_takes_the_table_out(solution):
    succeeds(provide(shared_with=["Billing"]))
    task = define(RATES, script("double", "select 2 * price from rates"))
    succeeds(task)
    share(source("tariff"), solution, False, by=COMMAND_LINE)
    assert "shares no table" in fails(task).detail
    edit("double", status="ignored")
    succeeds(task)
    assert tables(solution) == ["double"]


def test_a_consent_does_not_fall_to_whoever_takes_the_name(solution):
    succeeds(provide(shared_with=["Reports"]))
    create_solution("Reports", by=COMMAND_LINE)
    assert source("tariff").consents.get().reader is None
    # Importing the reader, as one who may give the consent, makes it count.
    succeeds(define(RATES, solution="Reports"))
    assert source("rates").content.rows == 1
