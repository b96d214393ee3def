from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stillwell as sw
from support import assert_close

RANDOM = np.random.default_rng(1)
COLUMNS = {name: RANDOM.normal(size=200).round(1) * 3 for name in "abc"}
NUMPY = {
    **{name: getattr(np, name) for name in ("abs", "sqrt", "exp", "log", "log10", "sin", "cos")},
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "pi": np.pi,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "min": np.minimum,
    "max": np.maximum,
}


class Finite(np.ndarray):
    """An array in which a result that is not finite becomes NaN."""

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        result = np.asarray(ufunc(*map(np.asarray, inputs)), float)
        return np.where(np.isfinite(result), result, np.nan).view(Finite)


def by_numpy(text):
    with np.errstate(all="ignore"):
        return eval(text, NUMPY | {name: cells.view(Finite) for name, cells in COLUMNS.items()})


# There are no brackets but those drawn, so Python's own precedence is the reference.
FORMULAS = st.recursive(
    st.sampled_from(["a", "b", "c", "(a * 0 + 2.5)", "(b * 0 + 1e-3)"]),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*/%"), inner),
        st.builds("({})".format, inner),
        st.builds("-{}".format, inner),
        st.builds("({}) ** 2".format, inner),
        st.builds("{}({})".format, st.sampled_from(["abs", "sqrt", "floor", "ceil"]), inner),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner),
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(FORMULAS)
def test_any_formula_gives_what_numpy_does(text):
    assert_close(sw.Expr(text).update_many(COLUMNS), by_numpy(text))


@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}(a)" for name in NUMPY if name not in ("min", "max", "atan2", "pi")),
        "atan2(a, b) * 180 / pi",
        *(f"a {sign} b" for sign in ("<", "<=", ">", ">=", "==", "!=")),
        "-a ** 2",
        "2 ** -a",
        "abs(a) ** abs(b) ** .5",
        "a - 1E+1 - b*2e-1",
        "1 / (1 / a)",
    ],
)
def test_each_function_and_comparison_gives_what_numpy_does(text):
    assert_close(sw.Expr(text).update_many(COLUMNS), by_numpy(text))


def test_logic_and_choice_give_what_numpy_does():
    a, b, c = COLUMNS.values()
    for text, expected in {
        "a > 0 or b > 0 and not c > 0": (a > 0) | ((b > 0) & ~(c > 0)),
        "not (a > 0 or b) and true": ~((a > 0) | (b != 0)),
        "if(a > b, c, -c) + (a > 0)": np.where(a > b, c, -c) + (a > 0),
        "max(a, b, c, 1)": np.maximum(np.max([a, b, c], axis=0), 1),
    }.items():
        found = sw.Expr(text).update_many(COLUMNS)
        assert found.dtype == expected.dtype
        assert_close(found, expected)


@pytest.mark.parametrize("absent", [None, np.nan, np.inf])
def test_a_missing_value_decides_only_what_it_must(absent):
    for text, expected in {
        "x > 0": None,
        "x != x": None,
        "not x": None,
        "x > 0 and y > 0": None,
        "x > 0 and y < 0": False,
        "x > 0 or y > 0": True,
        "x > 0 or y < 0": None,
        "missing(x)": True,
        "y / 0 > 1": None,
        "missing(y)": False,
        "x == ''": True,
        "x == 'on'": None,
        "x == null": True,
        "null != x": False,
        "y != null": True,
        "x in (1, 2)": None,
        "x not in (1, 2)": None,
        "x in (1, null)": True,
        "y in [x, 1]": True,
        "y not in (2, 3,)": True,
        "coalesce(x, null, y, 5) == 1": True,
        "coalesce(x > 0, false)": False,
    }.items():
        assert sw.Expr(text).update({"x": absent, "y": 1}) is expected, text
    assert sw.Expr("if(y, 2, x)").update({"x": absent, "y": 1}) == 2
    for text in ("x * 0", "1 / x", "x ** 0", "min(x, y)", "max(y, x)", "if(x, y, y)"):
        assert np.isnan(sw.Expr(text).update({"x": absent, "y": 1})), text


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_named_columns_are_found_by_name_and_others_by_first_mention(kind):
    expr = sw.Expr("b - a")
    assert expr.update_many(kind({"a": [1.0], "z": [0.0], "b": [5.0]})).tolist() == [4]
    assert expr.update(pd.Series({"a": 1, "b": 5})) == expr.update([5, 1]) == 4
    assert expr.update(namedtuple("Row", "a b")(1, 5)) == 4
    with pytest.raises(sw.UsageError, match='no column "b"'):
        expr.update_many(kind({"a": [1.0], "z": [0.0]}))


def test_a_stage_binds_by_name_unless_it_gives_other_columns():
    stages = {
        "own": sw.Expr("b - a"),
        "named": sw.Expr("b - a").on("a", "b"),
        "other": sw.Expr("y - x").on("b", "a"),
        "odd": sw.Expr("`rate (%)` + größe"),
        "chain": (sw.Mean() | sw.Expr("2 * x")).on("b"),
        "first": sw.Expr("b - a") | sw.Mean(),
    }
    out = sw.Pipeline(stages=stages).process({"a": [1], "b": [5], "rate (%)": [2], "größe": [3]})
    assert [out[name][0] for name in stages] == [4, 4, 4, 5, 10, 4]
    with pytest.raises(sw.UsageError, match=r'unknown input "b"(.|\n)*character 1:'):
        sw.Pipeline(stages={"half": sw.Expr("b - a").on("a", "c")})


def test_one_column_can_be_compared_with_texts():
    failed = sw.Expr("status == 'error' or \"500\" == status")
    assert [failed.update(x) for x in ("error", "ok", "500", 500, 200, "")] == [
        *(True, False, True, True, False, None)
    ]
    assert sw.Expr("land != 'NA'").update_many(["NA", "US"]).tolist() == [False, True]


def test_alone_it_reads_one_column_of_texts_or_times_and_gives_no_texts():
    on = sw.Expr("lower(trim(x)) in ('on', 'yes')")
    assert on.update_many([" ON", "no", "Yes\t"]).tolist() == [True, False, True]
    assert sw.Expr("hour(t)").update("2026-03-01T08:30+01:00") == 7
    with pytest.raises(sw.UsageError, match="can only be a pipeline's stage"):
        sw.Expr("lower(x)").update("A")


@pytest.mark.parametrize(
    ("text", "reason", "character"),
    [
        ("a +", "expected a value, found the end", 4),
        ("a + * b", 'expected a value, found "*"', 5),
        ("a b", 'expected an operator, found "b"', 3),
        ("größe > and b", 'expected a value, found "and"', 9),
        ("(a + b", "expected an operator or ), found the end", 7),
        ("a = 1", "write == to compare", 3),
        ("a > 1 && b", "write and", 7),
        ("a ^ 2", "write ** for a power", 3),
        ("0 < a < 1", "join two comparisons with and", 7),
        ("1 + sqr(a)", 'unknown function "sqr"; did you mean "sqrt"?', 5),
        ("if(a, b)", "if takes 3 arguments, not 2", 1),
        ("min(a)", "min takes at least 2 arguments, not 1", 1),
        ("a + 2x", '"2x" is not a finite number', 5),
        ("a == 'on", "this quote is never closed", 6),
        ("a > 'on'", "this is a text, not a number", 5),
        ("id == 9007199254740993", "put it in quotes", 7),
        ("1 + lower(a)", "this gives text, not numbers", 5),
        ("hour(a + 1)", "this gives numbers, not times", 8),
        ("if(a, 1, 'no')", "this is a text, not a number", 10),
        ("time(a) > 'noon'", '"noon" is not a time', 11),
        ("a < null", "test for it with missing()", 3),
        ("a in 1", "expected a list", 6),
        ("a in (1, 2]", "expected an operator, a comma or )", 11),
        ("atan2(a, b, c)", "atan2 takes 2 arguments, not 3", 1),
    ],
)
def test_a_mistake_is_pointed_at(text, reason, character):
    with pytest.raises(sw.UsageError) as raised:
        sw.Expr(text)
    first, shown, mark = str(raised.value).split("\n")
    assert reason in first
    assert first.endswith(f"at character {character}:")
    assert (shown, mark) == (f"  {text}", " " * (character + 1) + "^")


@pytest.mark.parametrize("opening", ["(", "-", "not ", "a ** ", "abs(", "a + (a * "])
def test_deep_nesting_is_refused_and_a_long_sum_is_not(opening):
    with pytest.raises(sw.UsageError, match="nested too deeply") as raised:
        sw.Expr(opening * 1500 + "a")
    assert len(str(raised.value)) < 400
    assert sw.Expr(" + ".join(["a"] * 2000)).update(2) == 4000
