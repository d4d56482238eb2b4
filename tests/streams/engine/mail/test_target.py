import gzip
import io
import json
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook

from streams.engine.contract import StepFailure
from streams.engine.mail import writing
from streams.engine.pipeline import check
from streams.engine.targets.mail import MailTarget
from tests.support import pipeline

COSTS = {
    "team": ["Ops", "Data", "Ops", "../x"],
    "owner": ["ops@example.com", "a@example.com; B@example.com", " OPS@example.com", "x@example.com"],
    "account": ["00420", "2", "3", "=1+1"],
}


@pytest.fixture
def mails(engine):
    """The mails that a target plans for some columns, each with its attachment's bytes."""

    def plan(columns=COSTS, **options):
        engine.configure(business_date=date(2024, 10, 3))
        to = {} if "address_column" in options else {"notification_group": "Ops"}
        target, records = MailTarget(id="out", kind="mail", **to, **options), pa.table(columns)
        output = target.open(engine.context, records.schema)
        try:
            output.write(records.slice(0, 2))
            output.write(records.slice(2))
            planned = json.loads(json.dumps(output.finish().plan))["mails"]
        finally:
            output.close()
        return [{**mail, "content": (engine.context.scratch / mail["file"]).read_bytes()} for mail in planned]

    return plan


def first_sheet(content):
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    return book.get_sheet_by_index(0, load_merged_cells=False).to_python()


READERS = {
    "csv": lambda content: [line.split(",")[2] for line in content.decode().splitlines()[1:]],
    "csv.gz": lambda content: READERS["csv"](gzip.decompress(content)),
    "json": lambda content: [record["account"] for record in json.loads(content)],
    "jsonl": lambda content: [json.loads(line)["account"] for line in content.splitlines()],
    "parquet": lambda content: pq.read_table(io.BytesIO(content))["account"].to_pylist(),
    "xlsx": lambda content: [row[2] for row in first_sheet(content)[1:]],
}


@pytest.mark.parametrize("extension", READERS)
def test_the_attachment_holds_every_record_in_any_format(mails, extension):
    [mail] = mails(attachment=f"costs-{{date-1month:%Y-%m}}.{extension}")
    assert (mail["name"], mail["records"]) == (f"costs-2024-09.{extension}", 4)
    assert READERS[extension](mail["content"]) == COSTS["account"]


def test_each_address_gets_only_its_own_records_however_it_is_spelt(mails):
    planned = mails(address_column="Owner", attachment="{team}.csv", subject="Costs of {team}", body="For {date}.")
    assert [(mail["to"], mail["subject"], READERS["csv"](mail["content"])) for mail in planned] == [
        (["ops@example.com"], "Costs of Ops", ["00420", "3"]),
        (["a@example.com", "b@example.com"], "Costs of Data", ["2"]),
        (["x@example.com"], "Costs of ../x", ["=1+1"]),
    ]
    assert (planned[0]["name"], planned[0]["body"]) == ("Ops.csv", "For 2024-10-03.")
    assert b" OPS@example.com" in planned[0]["content"]
    assert "/" not in planned[2]["name"]


def test_a_value_with_two_addresses_gives_each_the_records_that_carry_it(mails):
    columns = {"team": ["Ops", "Ops"], "owner": ["a@example.com", "b@example.com"], "account": ["1", "2"]}
    planned = mails(columns, address_column="owner", attachment="{team}.csv")
    assert [(mail["to"], mail["name"], READERS["csv"](mail["content"])) for mail in planned] == [
        (["a@example.com"], "Ops.csv", ["1"]),
        (["b@example.com"], "Ops.csv", ["2"]),
    ]


@pytest.mark.parametrize("options", [{}, {"address_column": "owner"}])
def test_no_records_give_no_mail(mails, options):
    assert mails({"owner": pa.array([], pa.string())}, attachment="a.csv", **options) == []


@pytest.mark.parametrize(
    ("owners", "message"),
    [
        (["a@example.com", "ops at example"], 'In the column "owner", "ops at example" is not a mail address'),
        (["a@example.com", None], 'no address in the column "owner"'),
        ([" ", "a@example.com"], 'no address in the column "owner"'),
        ([1, 2], "no mail addresses"),
    ],
)
def test_a_bad_address_fails(mails, owners, message):
    with pytest.raises(StepFailure, match=message):
        mails({"owner": owners}, address_column="owner", attachment="a.csv")


def test_a_missing_column_is_named(mails):
    with pytest.raises(StepFailure, match='no column "email"'):
        mails(address_column="email", attachment="a.csv")


def test_the_size_limit_is_that_of_the_packed_file(mails):
    columns = {"note": ["x" * 100] * 1_000}
    assert len(mails(columns, attachment="a.csv.gz", max_megabytes=0.01)) == 1
    with pytest.raises(StepFailure, match=r'"a.csv" is larger than the limit of 0.01 MB'):
        mails(columns, attachment="a.csv", max_megabytes=0.01)


def test_all_attachments_together_have_a_limit_too(mails, monkeypatch):
    monkeypatch.setattr(writing, "MOST_MEGABYTES_IN_ALL", 0.0001)
    with pytest.raises(StepFailure, match="in all"):
        mails(attachment="{team}.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"notification_group": None}, "either `notification_group` or `address_column`"),
        ({"address_column": "owner"}, "either `notification_group` or `address_column`"),
        ({"attachment": "out/a.csv"}, "holds no folder"),
        ({"attachment": "a\n.csv"}, "no control characters"),
        ({"attachment": "costs"}, "does not tell the format"),
        ({"subject": "{"}, "Braces hold"),
    ],
)
def test_saving_refuses_faulty_options(options, message):
    target = {"kind": "mail", "notification_group": "Ops", "attachment": "a.csv", **options}
    [fault] = check(pipeline("in.csv", target=target)).faults
    assert message in fault.message
