"""The short cuts through conversion must give just what the SQL for every spelling gives."""

from datetime import date
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streams.engine.contract import Context
from streams.engine.execution import converting
from streams.engine.execution.chunks import Chunk
from streams.engine.execution.database import Database
from streams.engine.sources.file import FileSource

NUMBERS = st.from_regex(r"[-+ ]?(0x)?[0-9]{0,5}([0-9]{14,17})?([.,][0-9]{0,4})?(e1)?[ \n]?", fullmatch=True)
DAYS = r"(0001|0999|1000|1999|2024|9999)[-/](00|01|02|12|13)-(00|01|29|30|31)"
TIMES = r"[ Tt](00|09|23|24)(:(00|59|60)[:.](00|59|60)|\+01:00|:00\+01)"
MOMENTS = st.from_regex(f"{DAYS}({TIMES})?", fullmatch=True)


@pytest.mark.parametrize("declared", ["integer", "decimal(5,2)", "decimal(22,3)", "decimal(3,0)", "date", "timestamp"])
@settings(derandomize=True, deadline=None, max_examples=20, database=None)
@given(data=st.data(), mark=st.sampled_from([None, ".", ","]), null_values=st.sampled_from([[], ["0", "1999-01-01"]]))
def test_plain_and_repeated_values_convert_as_all_others_do(tmp_path_factory, declared, data, mark, null_values):
    values = MOMENTS if declared in ("date", "timestamp") else NUMBERS
    texts = data.draw(st.lists(values | st.sampled_from([None, "", "0", "1.000"]), min_size=1, max_size=6))
    records = pa.table({"c": pa.array(sorted(texts * 4, key=str), pa.string())})
    options = {"columns": {"c": declared}, "decimal": mark, "null_values": null_values}
    source = FileSource(id="in", kind="file", path="in.csv", **options)
    context = Context(Path(), tmp_path_factory.getbasetemp(), "stage", 1, date(2026, 1, 1))
    conversion = source.typing(context).conversion("c", pa.string())
    with Database(context) as database, pytest.MonkeyPatch.context() as patch:
        patch.setattr(converting, "SAMPLE", 4)
        operator = converting.declared_types(database, source, records.schema)
        passed = operator.apply(Chunk(records, pa.arange(0, len(records)))).passed
        wanted, blank = (each.to_pylist() for each in database.compute(records, [conversion.sql, conversion.blank]))
    assert dict(zip(passed.ids.to_pylist(), passed.records["c"].to_pylist(), strict=True)) == {
        position: value for position, value in enumerate(wanted) if value is not None or blank[position]
    }
