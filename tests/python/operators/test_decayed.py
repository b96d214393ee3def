"""`ew_var`, `ew_std` and `ew_sum`."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from support import SECOND, assert_close, instants

NAN = np.nan
VALUES = np.random.default_rng(1).normal(5, 1, 200)
TIMES = np.random.default_rng(2).choice([0, 1, 400, 3000, 90_000], 200).cumsum() * 10**6
DECAYS = [{"alpha": 0.1}, {"alpha": 1}, {"span": 20}, {"com": 0.5}, {"halflife": 2.5}]


def weighted_var(values, weights, bias=False):
    values, weights = list(map(Fraction, values)), list(map(Fraction, weights))
    total = sum(weights)
    mean = sum(w * x for w, x in zip(weights, values, strict=True)) / total
    squares = sum(w * (x - mean) ** 2 for w, x in zip(weights, values, strict=True))
    divisor = total if bias else total - sum(w * w for w in weights) / total
    return float(squares / divisor) if divisor else NAN


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize("decay", DECAYS)
def test_var_and_std_match_pandas(decay, adjust, bias):
    ewm = pd.Series(VALUES).ewm(**decay, adjust=adjust)
    assert_close(sw.EwVar(**decay, adjust=adjust, bias=bias).update_many(VALUES), ewm.var(bias))
    assert_close(sw.EwStd(**decay, adjust=adjust, bias=bias).update_many(VALUES), ewm.std(bias))


@pytest.mark.parametrize("decay", DECAYS)
def test_sum_matches_pandas(decay):
    assert_close(sw.EwSum(**decay).update_many(VALUES), pd.Series(VALUES).ewm(**decay).sum())


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("adjust", [True, False])
def test_var_over_irregular_time_matches_direct_sums(adjust, bias):
    values, times = VALUES[:60], TIMES[:60]
    own = np.ones(60)
    if not adjust:
        own[1:] = -np.expm1(-np.log(2) * np.diff(times) / (5 * SECOND))
    expected = [
        weighted_var(values[:n], own[:n] * 0.5 ** ((now - times[:n]) / (5 * SECOND)), bias)
        for n, now in enumerate(times, 1)
    ]
    found = sw.EwVar(halflife="5s", adjust=adjust, bias=bias).update_many(
        values, time=instants(times)
    )
    assert_close(found, expected)


def test_sum_over_irregular_time_matches_direct_sums():
    expected = [
        VALUES[:n] @ 0.5 ** ((now - TIMES[:n]) / (5 * SECOND)) for n, now in enumerate(TIMES, 1)
    ]
    assert_close(sw.EwSum(halflife="5s").update_many(VALUES, time=instants(TIMES)), expected)


def test_the_hard_cases():
    assert_close(sw.EwVar(alpha=0.5).update_many([2, 5, 3]), [NAN, 4.5, 1.9285714286])
    assert_close(sw.EwVar(alpha=0.5).update_many(1e9 + np.array([1, 2, 4]))[-1], 2.5)
    times = np.array([0, 5, 15]) * SECOND
    assert list(sw.EwSum(halflife="5s").update_many([1, 0, 0], time=instants(times))) == [
        1,
        0.5,
        0.125,
    ]


@pytest.mark.parametrize("values", [VALUES * 1e-100, VALUES * 1e100, VALUES + 1e12])
def test_scale_and_offset_cost_no_digits(values):
    expected = weighted_var(values, 0.9 ** np.arange(200)[::-1])
    assert_close(sw.EwVar(alpha=0.1).update_many(values)[-1], expected)


@pytest.mark.parametrize("gap", [60, 600, 1070])
def test_a_past_with_almost_no_weight_still_gives_a_variance(gap):
    values = [1e-100, 2e-100, 7e-100]
    found = sw.EwVar(halflife="1s").update_many(values, time=instants([0, 0, gap * SECOND]))
    assert_close(found[-1], weighted_var(values, [Fraction(1, 2**gap)] * 2 + [1]))


def test_a_constant_has_no_variance():
    assert set(sw.EwStd(alpha=0.3).update_many([0.1] * 500)[1:]) == {0}


@pytest.mark.parametrize("huge", [[1e300], [1.7e308, 1.7e308, -1.7e308]])
@pytest.mark.parametrize(("kind", "method"), [(sw.EwVar, "var"), (sw.EwSum, "sum")])
def test_huge_values_are_forgotten(kind, method, huge):
    values = np.tile(VALUES, 12)
    expected = getattr(pd.Series(values).ewm(alpha=0.5), method)()
    assert_close(kind(alpha=0.5).update_many([*huge, *values])[-100:], expected[-100:])


@pytest.mark.parametrize("kind", [sw.EwVar, sw.EwStd, sw.EwSum])
@pytest.mark.parametrize("decay", [{}, {"alpha": 0.1, "span": 3}])
def test_exactly_one_decay_is_needed(kind, decay):
    with pytest.raises(sw.UsageError, match="exactly one of alpha"):
        kind(**decay)
