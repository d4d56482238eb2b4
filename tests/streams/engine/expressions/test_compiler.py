import math
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction

import duckdb
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streams.engine import duck
from streams.engine.contract import StepFailure
from streams.engine.expressions.compiler import compile_condition, compile_expression

CALLS = pa.table(
    {
        "seconds": [450, -61],
        "per_minute": pa.array([Decimal("0.01"), Decimal("0.02")], pa.decimal128(10, 5)),
        "big": pa.array([Decimal("12345678901234567.89"), Decimal("0.02")], pa.decimal128(19, 2)),
        "weight": [1.5, 2.0],
        "zero": [0, 0],
        "Plan Name": ["it's", ""],
    }
)


@pytest.fixture
def compute(engine):
    database = duck.connect(engine.context, threads=1)

    def compute(sql, table=CALLS):
        compiled = compile_expression(sql, table.schema, engine.context)
        return [row[0] for row in database.from_arrow(table).query("t", f"SELECT {compiled} FROM t").fetchall()]

    yield compute
    database.close()


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("round(seconds * per_minute / 60, 2)", ["0.08", "-0.02"]),
        ("round(seconds / 60 * per_minute, 2)", ["0.08", "-0.02"]),
        ("cast(seconds * per_minute / 60 as decimal(9,2))", ["0.08", "-0.02"]),
        ("round(case when seconds > 0 then seconds * per_minute / 60 else 0 end, 2)", ["0.08", "0.00"]),
        ("round(greatest(seconds * per_minute / 60, 0.05), 2)", ["0.08", "0.05"]),
        ("round(coalesce(per_minute / nullif(zero, 0), 0), 2)", ["0.00", "0.00"]),
        ("round(seconds * per_minute / (6 * nullif(10, 0)), 2)", ["0.08", "-0.02"]),
        ("round(seconds * per_minute / (2 * day($date)), 2)", ["0.08", "-0.02"]),
        ("round(sum(big) / count(*), 3)", ["6172839450617283.955"]),
        ("ceil(seconds / 60) * per_minute", ["0.08000", "-0.02000"]),
        ("round(big / 3, 2)", ["4115226300411522.63", "0.01"]),
        ("round(round(big / 3, 12) / 7, 3)", ["587889471487360.376", "0.001"]),
        ("big * (1 + 19 / 100)", ["14691357892469135.7891", "0.0238"]),
        ("seconds / 100", ["4.50", "-0.61"]),
        ("big // 0.07", ["176366841446208112", "0"]),
        ("big % 0.07", ["0.05", "0.02"]),
        ("round(avg(big), 3)", ["6172839450617283.955"]),
        ("round(avg(big) filter (where seconds < 0), 2)", ["0.02"]),
        ("round(sum(seconds * per_minute / 60), 4)", ["0.0547"]),
        ("seconds * per_minute / 60", ["0.075000000000", "-0.020333333333"]),
        ("seconds / 60 * 0.07", ["0.525000000000", "-0.071166666667"]),
        ("avg(big)", ["6172839450617283.955000000000"]),
        ("sum(big) / count(*)", ["6172839450617283.955000000000"]),
        ("round(greatest(seconds / 60, 1) * per_minute, 2)", ["0.08", "0.02"]),
        ("round(least(nullif(zero, 0), seconds / 60) * per_minute * abs(seconds / -450), 2)", ["0.08", "0.00"]),
        ("round(coalesce(per_minute / nullif(seconds, -61), 1) * 3375 + 0, 2)", ["0.08", "3375.00"]),
        ("round(seconds * if(seconds > 0, per_minute / 60, 0), 2)", ["0.08", "0.00"]),
        ("round(case when seconds > 0 then per_minute / 60 else 1 end * 450, 2)", ["0.08", "450.00"]),
        ("round(per_minute * extract(epoch from to_seconds(seconds)) / 60, 2)", ["0.08", "-0.02"]),
        ("big / 1e3", ["12345678901234.56789", "0.00002"]),
        ("median(big)", ["6172839450617283.955"]),
        ("coalesce(per_minute / 10, round(big / 3, 2))", ["0.001000", "0.002000"]),
        (
            "cast(seconds * 10000 as decimal(18,6)) * cast(2 as decimal(18,6))",
            ["9000000.000000000000", "-1220000.000000000000"],
        ),
    ],
)
def test_v10_arithmetic_on_decimals_is_exact(compute, sql, expected):
    values = compute(sql)
    assert {type(value) for value in values} == {Decimal}
    assert [format(value, "f") for value in values] == expected


def test_v10_every_duration_and_price_is_rounded_to_the_right_cent(compute):
    pairs = [(seconds, cents) for seconds in range(1, 601) for cents in range(1, 100)]
    prices = pa.array([Decimal(cents).scaleb(-2) for _, cents in pairs], pa.decimal128(10, 2))
    table = pa.table({"seconds": [seconds for seconds, _ in pairs], "per_minute": prices})
    expected = [Decimal((seconds * cents + 30) // 60).scaleb(-2) for seconds, cents in pairs]
    assert compute("round(seconds * per_minute / 60, 2)", table) == expected


ROUNDINGS = {
    "round({}, 2)": lambda x: Fraction(math.floor(abs(x) * 100 + Fraction(1, 2)), 100) * (1 if x > 0 else -1),
    "round_even({}, 1)": lambda x: round(x, 1),
    "trunc({}, 1)": lambda x: Fraction(math.trunc(x * 10), 10),
    "ceil({})": math.ceil,
    "floor({})": math.floor,
    "{} >= c": None,
}
FORMULAS = st.recursive(
    st.sampled_from(["a", "b", "c", "3", "8"]),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("+-*//"), inner) | inner.map("(- {})".format),
    max_leaves=5,
)
VALUES = st.integers(-40, 40)


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    FORMULAS, st.sampled_from(list(ROUNDINGS)), st.lists(st.tuples(VALUES, VALUES, VALUES), min_size=20, max_size=20)
)
def test_v10_rounded_quotients_equal_those_of_true_fractions(compute, formula, rounding, rows):
    formula = f"{formula} / b"
    in_python = formula.replace("3", "F(3)").replace("8", "F(8)")
    expected = []
    for a, b, c in rows:
        values = {"a": Fraction(a, 20), "b": Fraction(b), "c": Fraction(c, 8)}
        try:
            exact = eval(in_python, {"F": Fraction}, values)
        except ZeroDivisionError:
            expected.append(None)
        else:
            expected.append(ROUNDINGS[rounding](exact) if ROUNDINGS[rounding] else exact >= values["c"])
    a, b, c = zip(*rows, strict=True)
    table = pa.table(
        {
            "a": pa.array([Decimal(n) / 20 for n in a], pa.decimal128(6, 2)),
            "b": b,
            "c": pa.array([Decimal(n) / 8 for n in c], pa.decimal128(6, 3)),
        }
    )
    assert compute(f"try({rounding.format(formula)})", table) == expected


@pytest.mark.parametrize(
    ("sql", "remedy"),
    [
        ("big.avg()", r"avg\(big\)"),
        ("round(sum(big / seconds), 2)", r"round\("),
        ("round(big / 3, seconds)", r"round\("),
        ("round(big / '3', 2)", "quotes"),
        ("big * weight", r"cast\("),
        ("coalesce(weight / 60, 0) * big", r"COALESCE.*cast\("),
        ("percentile_cont(0.5) within group (order by big)", r"median\("),
        ("coalesce(big, weight)", r"cast\("),
        ("weighted_avg(big, seconds)", r"round\(sum"),
        ("[per_minute, round(big / 3, 2)]", r"decimal\(38,5\)"),
    ],
)
def test_v10_what_cannot_be_exact_is_refused_with_the_function_to_use(compute, sql, remedy):
    with pytest.raises(StepFailure, match=remedy):
        compute(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "seconds / 60",
        "100.0 * seconds / 7",
        "avg(seconds)",
        "weight * 1.5 / 3",
        "round(big, 3 - 2)",
        "seconds * 0.5 * weight",
        "cast(big / 3 as double)",
        "sqrt(big)",
        "weight * case when seconds > 0 then 0.5 else 1 end",
        "case when seconds > 0 then seconds / 7 else seconds / 2 end",
        "percentile_cont(0.5) within group (order by weight)",
        "seconds // 60 - -seconds % 7",
        "- (seconds) - (- 1) - (2 - 3)",
        "(date '2024-01-31' + interval 1 day * seconds / 2)::text",
        "\"Plan Name\" || '\\' || e'\\n' like 'it''s%' escape '!'",
        "\"plan name\".upper()[1:2] collate nocase not in ('it', null)",
        "not seconds between 1 and 500 is distinct from true",
        "{'a b': seconds}.\"a b\" + [1, 2][2]",
        "list_transform([1, 2], lambda n: n * per_minute)",
        'string_agg(distinct "Plan Name", \'-\' order by "Plan Name" desc)',
        'try_cast("Plan Name" as decimal(9,2))',
        "case seconds when 450 then 'a' end -- note",
    ],
)
def test_other_sql_gives_what_duckdb_gives(compute, sql):
    plain = duck.instance(threads=1).from_arrow(CALLS).query("t", f"SELECT {sql}\nFROM t").fetchall()
    assert compute(sql) == [row[0] for row in plain]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("seconds / zero", "Division by zero."),
        ("weight / zero", "Division by zero."),
        ("round(big / (seconds / zero), 2)", "Division by zero."),
        ("exp(seconds * 10)", "The result is inf, which is no finite number."),
    ],
)
def test_infinity_is_never_a_result(compute, sql, message):
    with pytest.raises(duckdb.Error) as error:
        compute(sql)
    assert duck.plain_message(error.value) == message


@pytest.mark.parametrize(
    ("sql", "expected"),
    [("v = 2", [False, True, False]), ("v <> n", [True, False, True]), ("v in (2, 2.4)", [False, True, True])],
)
def test_text_is_not_rounded_to_be_compared_with_a_number(compute, sql, expected):
    assert compute(sql, pa.table({"v": ["1.5", "002", "2.4"], "n": [2, 2, 2]})) == expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("try_cast(v as timestamp)::text", [None, "2024-01-31 23:00:00", "2024-01-31 00:00:00"]),
        ("try(v = date '2024-01-31')", [None, True, True]),
    ],
)
def test_text_used_as_a_date_is_not_guessed_and_keeps_its_offset(compute, sql, expected):
    assert compute(sql, pa.table({"v": ["03/04/26", "2024-02-01T01:00:00+02:00", "2024-01-31"]})) == expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("seconds = '450.4'", False),
        ("per_minute > '0.009996'", True),
        ("seconds between '450.4' and 500", False),
        ("seconds in ('1', '450.0')", True),
        ("try($date > '03/04/26')", None),
        ("timestamp '2024-01-31 09:00' > '2024-01-31T10:00:00+02:00'", True),
        ("\"Plan Name\" > '1.5'", True),
    ],
)
def test_a_constant_in_quotes_is_compared_exactly(compute, sql, expected):
    assert compute(sql)[0] is expected


@pytest.mark.parametrize("sql", ["seconds < end", "year(at) = 2024", "order > 1"])
def test_a_column_named_like_a_keyword_is_told_to_take_quotes(compute, sql):
    with pytest.raises(StepFailure, match="write it in double quotes"):
        compute(sql)


def test_the_date_parameter_is_the_business_date_except_in_text(compute):
    assert compute("[$date::text, '$date']")[0] == ["2026-11-30", "$date"]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("secnds > 1", 'no column "secnds". Did you mean "seconds"'),
        ('"Plan Name" = "gold"', "Text goes in single quotes"),
        ('"Plan Name" * 2 > 1', "until its type is declared"),
        ("seconds", "true or false"),
    ],
)
def test_a_mistake_about_columns_is_explained(engine, sql, message):
    with pytest.raises(StepFailure, match=message):
        compile_condition(sql, CALLS.schema, engine.context)


def test_sql_whose_exact_form_would_explode_is_refused(compute):
    with pytest.raises(StepFailure, match="several steps"):
        compute("ceil(" * 25 + "big" + " / 7)" * 25)


def test_a_long_sum_compiles(compute):
    assert compute(" + ".join(["seconds"] * 59))[0] == 450 * 59


def test_literals_and_names_stay_data(engine):
    values = ["it's \\ \0 -- ;", -1, Decimal("-1E-7"), 0.1, None, True, date(2024, 1, 31), datetime(2024, 1, 31, 1, 2)]
    name = duck.quote('a"0')
    selected = ", ".join(f"{duck.literal(value)} AS {name}" for value in values)
    result = duck.connect(engine.context).sql(f"SELECT {selected}")
    assert (list(result.fetchall()[0]), result.columns[0]) == (values, 'a"0')


def test_an_instance_and_its_cursors_have_the_streams_time_zone(engine):
    engine.configure(time_zone="Asia/Tokyo")
    cursor = duck.connect(engine.context).cursor()
    assert cursor.sql("SELECT timestamptz '2024-01-31 00:00:00Z'::timestamp").fetchall()[0] == (
        datetime(2024, 1, 31, 9),
    )
