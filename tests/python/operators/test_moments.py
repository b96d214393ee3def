"""`moments`, and merging `mean`."""

import math
import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy import stats

import stillwell as sw
from merging import joined, merges, splits, wide_values
from support import assert_close, data_file, exact_mean

VALUES = np.random.default_rng(1).gamma(2, 3, 300)


def assert_describes(state, values):
    """Against exact arithmetic, for `bias=True`. skew and kurt can cancel to 0."""
    n, mean = len(values), exact_mean(values)
    m2, m3, m4 = (sum((Fraction(x) - mean) ** k for x in values) / n for k in (2, 3, 4))
    assert (state["count"], state["min"], state["max"]) == (n, min(values), max(values))
    assert_close(state["mean"], float(mean), atol=1e-25 * max(map(abs, values)))
    assert_close(state["var"], float(m2 * n / (n - 1)) if n > 1 else np.nan)
    skew = math.copysign(math.sqrt(m3**2 / m2**3), 1 if m3 > 0 else -1) if m2 else np.nan
    kurt = float(m4 / m2**2 - 3) if m2 else np.nan
    assert_close([state["skew"], state["kurt"]], [skew, kurt], atol=1e-12)


def test_every_prefix_matches_pandas():
    found = sw.Moments().update_many(VALUES)
    assert list(found) == ["count", "sum", "mean", "var", "std", "skew", "kurt", "min", "max"]
    for name, column in found.items():
        assert_close(column, [getattr(pd.Series(VALUES[:n]), name)() for n in range(1, 301)])


@pytest.mark.parametrize("bias", [False, True])
def test_it_matches_scipy(bias):
    moments = sw.Moments(ddof=3, bias=bias)
    moments.update_many(VALUES)
    assert_close(
        [moments.state[name] for name in ("var", "skew", "kurt")],
        [VALUES.var(ddof=3), stats.skew(VALUES, bias=bias), stats.kurtosis(VALUES, bias=bias)],
    )


@pytest.mark.parametrize("name", ["Lew", "Michelso", "NumAcc1", "NumAcc3"])
def test_it_matches_nist(name):
    text = data_file(f"nist/univariate/{name}.dat").read_text()
    values = [float(word) for word in text.rsplit("Data:", 1)[1].split()[2:]]
    found = sw.Moments().update_many(values)
    for output, label in [("mean", "Sample Mean"), ("std", "Sample Standard Deviation")]:
        assert_close(found[output][-1], float(re.search(label + r".*: +(\S+)", text)[1]))


@pytest.mark.parametrize(
    "values", [VALUES * 1e-100, VALUES * 1e100, VALUES + 1e12, np.append(VALUES * 1e-100, 1e100)]
)
def test_scale_and_offset_cost_no_digits(values):
    moments = sw.Moments(bias=True)
    moments.update_many(values)
    assert_describes(moments.state, values)


def test_a_constant_has_no_spread_and_no_shape():
    found = sw.Moments().update_many([0.1] * 5000)
    assert set(found["var"][1:]) == {0}
    assert np.isnan(found["skew"]).all()
    assert np.isnan(found["kurt"]).all()


def test_a_huge_value_costs_only_the_variance():
    values = np.append(1e300, VALUES)
    found = sw.Moments(bias=True).update_many(values)
    small = values / 1e300
    assert_close(
        [found[name][-1] for name in ("var", "std", "skew", "kurt")],
        [np.nan, stats.tstd(small) * 1e300, stats.skew(small), stats.kurtosis(small)],
    )


@settings(derandomize=True, deadline=None, max_examples=100)
@given(splits(wide_values))
def test_merged_moments_are_those_of_one_run(parts):
    for merged in merges(lambda: sw.Moments(bias=True), parts):
        assert_describes(merged.state, joined(parts))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(splits(wide_values))
def test_a_merged_mean_is_that_of_one_run(parts):
    values = joined(parts)
    for merged in merges(sw.Mean, parts):
        assert merged.state["count"] == len(values)
        atol = 1e-25 * max(map(abs, values))
        assert_close(merged.state["mean"], float(exact_mean(values)), atol=atol)


@pytest.mark.parametrize("kind", [sw.Mean, sw.Moments])
def test_a_merge_that_would_overflow_changes_nothing(kind):
    operator = kind()
    operator.update(1e308)
    with pytest.raises(sw.UsageError, match="overflow"):
        operator.merge(operator)
    assert (operator.state["count"], operator.state["mean"]) == (1, 1e308)
