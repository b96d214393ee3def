"""`covariance`."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stillwell as sw
from merging import joined, merges, splits, wide_values
from support import SECOND, assert_close, instants

NAN = np.nan
PAIRS = np.random.default_rng(1).multivariate_normal([5, -3], [[1, 1.2], [1.2, 4]], 200)
X, Y = pd.Series(PAIRS[:, 0]), pd.Series(PAIRS[:, 1])
TIMES = np.random.default_rng(2).choice([0, 1, 400, 3000, 9000], 200).cumsum() * 10**6


def assert_exact(cov, corr, pairs, weights=None):
    """A covariance can cancel to 0, so its error is also measured against the two deviations."""
    weights = [Fraction(w) for w in ([1] * len(pairs) if weights is None else weights)]
    if len(pairs) < 2:
        return assert_close([cov, corr], [NAN, NAN])
    w, total = np.array(weights), sum(weights)
    x, y = (np.array([Fraction(pair[i]) for pair in pairs]) for i in (0, 1))
    x, y = x - w @ x / total, y - w @ y / total
    xx, yy, xy = (w @ p / (total - w @ w / total) for p in (x * x, y * y, x * y))
    spread = math.sqrt(xx) * math.sqrt(yy)
    assert_close(cov, float(xy), atol=1e-13 * spread)
    assert_close(corr, float(xy) / spread if spread else NAN, atol=1e-13)


def assert_matches(found, cov, corr):
    assert_close(found["cov"], cov)
    assert_close(found["corr"], corr)


@pytest.mark.parametrize("ddof", [0, 1, 2])
def test_it_matches_pandas(ddof):
    for params, windows in [
        ({}, X.expanding()),
        ({"window": 20}, X.rolling(20)),
        ({"window": 20, "min_periods": 5}, X.rolling(20, min_periods=5)),
    ]:
        cov = windows.cov(Y, ddof=ddof).where(windows.count() > ddof)
        assert_matches(sw.Covariance(**params, ddof=ddof).update_many(PAIRS), cov, windows.corr(Y))


@pytest.mark.parametrize("ddof", [0, 1])
@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize("decay", [{"alpha": 0.1}, {"alpha": 1}, {"span": 5}, {"halflife": 2.5}])
def test_decay_matches_pandas(decay, adjust, ddof):
    ewm = X.ewm(**decay, adjust=adjust)
    found = sw.Covariance(**decay, adjust=adjust, ddof=ddof).update_many(PAIRS)
    assert_matches(found, ewm.cov(Y, bias=ddof == 0), ewm.corr(Y))


@pytest.mark.parametrize("pairs", [PAIRS, PAIRS * 1e-100, PAIRS * [1e100, 1e-100], PAIRS + 1e12])
def test_decay_over_irregular_time_matches_direct_sums(pairs):
    found = sw.Covariance(halflife="5s").update_many(pairs, time=instants(TIMES))
    for n in (1, 2, 3, 20, 100):
        weights = 0.5 ** ((TIMES[n - 1] - TIMES[:n]) / (5 * SECOND))
        assert_exact(found["cov"][n - 1], found["corr"][n - 1], pairs[:n], weights)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.lists(
        st.tuples(wide_values | st.just(NAN), wide_values, st.sampled_from([0, 1, 1, 2, 9])),
        min_size=10,
        max_size=30,
    ),
    st.integers(1, 7),
    st.booleans(),
)
def test_a_window_equals_exact_recomputation(rows, size, timed):
    pairs, times = np.array(rows)[:, :2], np.cumsum([row[2] for row in rows])
    covariance = sw.Covariance(f"{size}s" if timed else size, min_periods=1, max_rows=6)
    found = covariance.update_many(pairs, time=instants(times * SECOND))
    present = ~np.isnan(pairs[:, 0])
    for i in range(len(rows)):
        seen = np.flatnonzero(present[: i + 1])
        inside = seen[times[seen] > times[i] - size][-6:] if timed else seen[-size:]
        assert_exact(found["cov"][i], found["corr"][i], pairs[inside] if present[i] else [])


def test_a_window_of_equal_values_has_exactly_no_covariance():
    found = sw.Covariance(3).update_many(np.array([[1e17, 3], [0.1, 1], [0.1, 5], [0.1, 2]]))
    assert found["cov"][-1] == 0
    assert np.isnan(found["corr"][-1])


def test_a_long_run_does_not_drift():
    pairs = np.tile(PAIRS, (10_000, 1))
    found = sw.Covariance(ddof=0).update_many(pairs)
    assert_close(found["cov"][-1], np.cov(PAIRS.T, ddof=0)[0, 1])


@pytest.mark.parametrize("params", [{}, {"window": 5}, {"alpha": 0.1}])
def test_a_value_whose_square_overflows_is_missing(params):
    found = sw.Covariance(**params).update_many(np.insert(PAIRS, 7, [1, 1e300], axis=0))
    expected = sw.Covariance(**params).update_many(PAIRS)
    assert_matches(found, *(np.insert(column, 7, NAN) for column in expected.values()))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(splits(st.tuples(wide_values, wide_values), most=8))
def test_merged_states_are_those_of_one_run(parts):
    for merged in merges(sw.Covariance, parts):
        assert_exact(merged.state["cov"], merged.state["corr"], joined(parts))


@pytest.mark.parametrize("params", [{"window": 5}, {"alpha": 0.1}])
def test_only_cumulative_states_merge(params):
    with pytest.raises(sw.UsageError, match="merge"):
        sw.Covariance(**params).merge(sw.Covariance(**params))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"window": 5, "span": 3}, "not both"),
        ({"alpha": 0.5, "span": 3}, "at most one"),
        ({"alpha": 0.5, "ddof": 2}, "ddof must be 0 or 1"),
        ({"adjust": False}, "adjust needs"),
        ({"min_periods": 3}, "needs a window"),
        ({"window": 2, "min_periods": 3}, "at most 2"),
    ],
)
def test_parameters_that_do_not_fit_are_refused(params, message):
    with pytest.raises(sw.UsageError, match=message):
        sw.Covariance(**params)
