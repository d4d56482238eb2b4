import re

import pytest
from pydantic import TypeAdapter, ValidationError

from streams.engine import duck
from streams.engine.expressions import rules
from streams.engine.expressions.options import AggregateExpression, Expression, Query

expression, aggregate, query = (TypeAdapter(kind).validate_python for kind in (Expression, AggregateExpression, Query))


@pytest.mark.parametrize(
    "sql",
    [
        "quantity * unit_price",
        "version = 'select * from x; #1 $other' -- a comment",
        '"over" > 0 and "Unit Price" between 1 and 2',
        "extract(year from started_at) = year($date)",
        "case when a then current_date else $date - 1 end",
        "list_transform([1, 2], lambda n: n * 2)",
        " || ".join(["a"] * 55),
    ],
)
def test_an_expression_is_stored_as_it_was_written(sql):
    assert expression(sql) == sql


@pytest.mark.parametrize(
    ("sql", "why"),
    [
        (" ", "empty"),
        ("quantity >", "line 1, character 10"),
        ("1) + (2", "Syntax error"),
        ("a, b", "exactly one expression"),
        ("a; select 1", "exactly one expression"),
        ("a from t", "without FROM"),
        ("unit price", 'missing before "price"'),
        ("(select content from read_text('notes.txt'))", "subquery"),
        ("a in (from 'other.csv')", "subquery"),
        ("exists (values (1))", "subquery"),
        ("row_number() over ()", "window"),
        ("*", "COLUMNS"),
        ("* exclude (a)", "COLUMNS"),
        ("coalesce(*columns('a'))", "COLUMNS"),
        ("#1", "number"),
        ("current_setting('temp_directory')", "settings"),
        ("main.\"GetEnv\"('HOME')", "environment"),
        ("'select 1'.json_serialize_plan()", "not available"),
        ("random()", "new value each time"),
        ("error('no')", "validate"),
        ("unnest([1, 2])", "several records"),
        ("sum(amount)", "aggregate process"),
        ("$month", "only one is \\$date"),
        ("?", "only one is \\$date"),
        ("a\0b", "character"),
        ("1" + " + 1" * 61, "nested more than 60"),
        ("not " * 2_000 + "a", "nested more than 60"),
        ("a" * 20_001, "limit is 20,000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_expression_is_refused_with_its_cause(sql, why):
    with pytest.raises(ValidationError, match=why):
        expression(sql)


def test_an_aggregates_expression_may_sum_but_not_reach_outside():
    assert aggregate("sum(amount) / count(*)")
    with pytest.raises(ValidationError, match="not available"):
        aggregate("max(current_setting('threads'))")


@pytest.mark.parametrize(
    ("sql", "why"),
    [
        ("delete from usage", "Only a SELECT"),
        ("set threads = 1", "Only a SELECT"),
        ("attach 'other.db'", "Only a SELECT"),
        ("select 1; select 2", "exactly one SELECT"),
        ("with c as (copy usage to 'out.csv') select 1", "holds COPY"),
        ("with c as (insert into usage values (1) returning *) from c", "holds INSERT"),
        ("from read_csv('other.csv')", r"read_csv\(\) is not available"),
        ("select (select 1 from glob('*'))", r"glob\(\)"),
        ("from usage, lateral (from query('select 1'))", r"query\(\)"),
        ("from usage join duckdb_settings() on true", "not available"),
        ("pivot read_csv('other.csv') on a in (1) using sum(b)", "not available"),
        ("from information_schema.tables", "not available"),
        ("from (describe usage)", "DESCRIBE"),
        ("select current_setting('temp_directory')", "not available"),
    ],
)
def test_a_query_that_reaches_past_its_inputs_is_refused(sql, why):
    with pytest.raises(ValidationError, match=why):
        query(sql)


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ("from Usage join usage using (a), range(3) where a in (select a from plans)", {"usage", "plans"}),
        ("with a as (from usage), b as (from a) from b", {"usage"}),
        ("with usage as (from usage where ok) from usage", {"usage"}),
        ("from (with a as (select 1) from a), a", {"a"}),
        ("with recursive n as (select 1 as i union all select i + 1 from n where i < 3) from n", set()),
    ],
)
def test_the_tables_of_a_query_leave_out_those_it_defines(sql, tables):
    assert sorted(map(str.lower, rules.tables_read(sql))) == sorted(tables)


def test_every_function_of_duckdb_with_effects_or_a_hidden_query_is_refused_in_expressions():
    doubtful = duck.instance().sql(
        "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type = 'scalar' AND has_side_effects "
        "OR function_type = 'macro' AND regexp_matches(macro_definition, '(?i)\\bselect\\b|current_setting|sleep')"
    )
    names = {row[0] for row in doubtful.fetchall()}
    assert "random" in names
    assert {
        name for name in names if not re.fullmatch(f"{rules.OUTSIDE}|{rules.UNREPEATABLE}|{rules.RAISING}", name)
    } == set()
