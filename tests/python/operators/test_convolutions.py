"""`rolling_weighted` and `savgol`."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import savgol_filter

import stillwell as sw
from support import assert_close

X = np.random.default_rng(1).normal(10, 1, 120)
magnitudes = st.builds(lambda m, e: m * 10.0**e, st.integers(-999, 999), st.integers(-100, 97))


@pytest.mark.parametrize("weights", [[2], [1, -1], [5, 2, 1], [0.5, 0, -3, 4]])
def test_weights_are_numpys_convolution(weights):
    def run(**params):
        return sw.RollingWeighted(weights, **params).update_many(X, final=True)

    assert_close(run(), np.r_[[np.nan] * (len(weights) - 1), np.convolve(X, weights, "valid")])
    assert_close(run(min_periods=1), np.convolve(X, weights)[: len(X)])
    assert_close(run(min_periods=1, center=True), np.convolve(X, weights, "same"))


def test_normalised_weights_divide_by_those_that_met_a_value():
    found = sw.RollingWeighted([3, 2, 1], normalize=True, min_periods=1).update_many([6, 1, 10])
    assert_close(found, [6, (3 + 12) / 5, (30 + 2 + 6) / 6])


@given(
    st.lists(magnitudes | st.just(np.nan), max_size=30),
    st.lists(st.integers(-9, 9), min_size=1, max_size=6),
    st.booleans(),
)
def test_weighted_sums_equal_exact_recomputation(values, weights, center):
    found = sw.RollingWeighted(weights, center=center, min_periods=1).update_many(
        values, final=True
    )
    assert np.isnan(found).tolist() == np.isnan(values).tolist()
    present = [Fraction(x) for x in values if not np.isnan(x)]
    for row, result in enumerate(found[~np.isnan(found)]):
        newest = row + ((len(weights) - 1) // 2 if center else 0)
        terms = [
            w * present[newest - k] for k, w in enumerate(weights) if 0 <= newest - k < len(present)
        ]
        assert abs(Fraction(result) - sum(terms)) <= 1e-14 * sum(map(abs, terms))


@pytest.mark.parametrize("window", [1, 6, 9])
@pytest.mark.parametrize("options", [{}, {"center": True}, {"center": True, "min_periods": 1}])
def test_kernels_match_pandas(window, options):
    def run(**params):
        return sw.RollingWeighted(window=window, **params, **options).update_many(X, final=True)

    gaussian = pd.Series(X).rolling(window, win_type="gaussian", **options)
    assert_close(run(kernel="gaussian", std=2.5), gaussian.mean(std=2.5))
    assert_close(run(kernel="gaussian"), gaussian.mean(std=window / 6))
    triangle = pd.Series(X).rolling(window, win_type="triang", **options)
    assert_close(run(kernel="triangular"), triangle.mean())


def test_a_kernel_over_a_duration_weighs_by_time():
    seconds = np.random.default_rng(2).choice([0, 1, 2, 20], len(X)).cumsum()
    ahead = seconds[None, :] - seconds[:, None]
    inside = (ahead > -5) & (ahead <= 5)
    for params, weights in [
        ({"kernel": "gaussian", "std": "2s"}, inside * np.exp(-((ahead / 2) ** 2) / 2)),
        ({"kernel": "triangular"}, inside * (5 - np.abs(ahead))),
    ]:
        smooth = sw.RollingWeighted(window="10s", center=True, **params)
        found = smooth.update_many(X, seconds.astype("M8[s]"), final=True)
        assert_close(found, weights @ X / weights.sum(axis=1))


@pytest.mark.parametrize(("window", "order"), [(1, 0), (2, 1), (5, 2), (6, 3), (11, 4), (31, 3)])
@pytest.mark.parametrize("deriv", [0, 1, 2])
def test_savgol_matches_scipy(window, order, deriv):
    for x in (X, X[:window]):
        found = sw.Savgol(window, order=order, deriv=deriv, delta=0.25).update_many(x, final=True)
        expected = savgol_filter(x, window, order, deriv, 0.25, mode="interp")
        assert_close(found, expected, atol=1e-11)


def exact_fit(values, order, deriv):
    """The least-squares polynomial's derivative at each row, by the normal equations."""
    rows, terms = range(len(values)), range(order + 1)
    system = [
        [Fraction(sum(t ** (i + j) for t in rows)) for j in terms]
        + [sum(t**i * Fraction(values[t]) for t in rows)]
        for i in terms
    ]
    for i in terms:
        pivot = system[i] = [a / system[i][i] for a in system[i]]
        for j in set(terms) - {i}:
            system[j] = [a - system[j][i] * b for a, b in zip(system[j], pivot, strict=True)]
    return [
        float(sum(system[k][-1] * math.perm(k, deriv) * t ** (k - deriv) for k in terms[deriv:]))
        for t in rows
    ]


@pytest.mark.parametrize(("window", "order"), [(17, 15), (21, 12), (101, 15)])
@pytest.mark.parametrize("deriv", [0, 2])
def test_savgol_is_exact_at_high_orders_and_far_from_zero(window, order, deriv):
    x = X[:window] + (1e9 if deriv else 0)
    found = sw.Savgol(window, order=order, deriv=deriv).update_many(x, final=True)
    assert_close(found, exact_fit(x, order, deriv))


@given(
    st.lists(magnitudes | st.just(np.nan), max_size=16),
    st.sampled_from([5, 7]),
    st.integers(0, 3),
    st.integers(0, 1),
)
def test_savgol_equals_an_exact_fit_to_each_window_or_short_segment(values, window, order, deriv):
    found = sw.Savgol(window, order=order, deriv=deriv).update_many(values, final=True)
    assert np.isnan(found).tolist() == np.isnan(values).tolist()
    present = [x for x in values if not np.isnan(x)]
    for row, result in enumerate(found[~np.isnan(found)]):
        first = max(0, min(row - window // 2, len(present) - window))
        part = present[first : first + window]
        expected = exact_fit(part, min(order, len(part) - 1), deriv)[row - first]
        assert abs(result - expected) <= 1e-13 * np.abs(part).sum()


def test_savgol_waits_for_a_full_window_and_starts_afresh_after_a_flush():
    slope = sw.Savgol(5, deriv=1)
    assert [len(slope.update(x)) for x in range(7)] == [0, 0, 0, 0, 3, 1, 1]
    assert_close(slope.flush(), [1, 1])
    assert_close(slope.update_many([100, 90], final=True), [-10, -10])
    assert slope.update_many([0.1] * 9, final=True).tolist() == [0] * 9


@pytest.mark.parametrize(
    ("kind", "params", "message"),
    [
        (sw.RollingWeighted, {"window": 3}, "either weights"),
        (sw.RollingWeighted, {"weights": [1], "kernel": "gaussian"}, "either weights"),
        (sw.RollingWeighted, {"kernel": "gaussian"}, "needs a window"),
        (sw.RollingWeighted, {"weights": [1, 2], "window": 3}, "number of weights"),
        (sw.RollingWeighted, {"weights": [[1], [2]]}, "list of numbers"),
        (sw.RollingWeighted, {"weights": [1, np.nan]}, "weights must be finite"),
        (sw.RollingWeighted, {"weights": [1, -1], "normalize": True}, "sum to 0"),
        (sw.RollingWeighted, {"kernel": "gaussian", "window": "5s"}, "needs center"),
        (sw.RollingWeighted, {"kernel": "gaussian", "window": 5, "std": "1s"}, "both"),
        (sw.RollingWeighted, {"kernel": "gaussian", "window": 4, "std": 1e-3}, "too small"),
        (sw.RollingWeighted, {"kernel": "triangular", "window": 5, "std": 1}, "only for"),
        (sw.Savgol, {}, "window is required"),
        (sw.Savgol, {"window": 3, "order": 3}, "less than window"),
        (sw.Savgol, {"window": 5, "delta": 0}, "delta must be"),
    ],
)
def test_bad_parameters_are_named(kind, params, message):
    with pytest.raises(sw.UsageError, match=message):
        kind(**params)
