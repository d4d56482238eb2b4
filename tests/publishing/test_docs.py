import json
import re

from streams.definitions.access import COMMAND_LINE
from streams.definitions.importing import import_document
from tests.installation import PROJECT
from tests.publishing.support import query
from tests.support import succeeds, write


def test_the_manuals_example_publishes(db, home):
    example = re.search(r"```json\n(.*?)```", (PROJECT / "docs" / "publishing.md").read_text(), re.DOTALL)[1]
    shop = import_document(json.loads(example), by=COMMAND_LINE).solution
    write(shop, "customers.csv", "account,name,country\n1,Ada,DE\n2,Bo,DE\n")
    write(shop, "sales/1.csv", "account,amount\n1,2\n2,3\nTotal,5\n")
    succeeds(shop.jobs.get())
    assert query(shop, "from sales_by_country, revenue") == [("DE", 5, 5)]
