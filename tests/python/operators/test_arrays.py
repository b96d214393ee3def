"""The faster ways for long arrays change no bit."""

import pickle
from functools import partial

import numpy as np
import pytest

import stillwell as sw


def hard_parts(seed):
    random = np.random.default_rng(seed)
    return [
        random.normal(size=5000),
        1e9 + random.integers(0, 50, 4000) * 2.0**-23,
        np.full(1500, 0.1),
        random.choice([0.0, -0.0, 1.0, 1e308, -1e308], 3000),
        random.choice([0.0, -0.0], 3000),
        np.where(random.random(5000) < 0.02, np.nan, random.normal(size=5000).cumsum()),
        random.normal(size=20_001),
    ]


def assert_equal_with_signs(found, expected):
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(found)].all()


def assert_same_bits(make, seed):
    x = np.concatenate(hard_parts(seed))
    bulk, single = make(), make()
    found = np.concatenate([bulk.update_many(part) for part in np.split(x, [7, 12_000])])
    expected = np.array([single.update(it) for it in x.tolist()])
    assert_equal_with_signs(found, expected)
    assert pickle.dumps(bulk) == pickle.dumps(single)


@pytest.mark.parametrize("window", [1, 2, 3, 20, 101, 700])
@pytest.mark.parametrize("name", ["Sum", "Mean", "Var", "Std", "Min", "Max", "Median", "Quantile"])
def test_a_long_array_gives_the_bits_that_single_rows_do(name, window):
    extra = {"q": 0.3} if name == "Quantile" else {}
    assert_same_bits(lambda: getattr(sw, f"Rolling{name}")(window, **extra), seed=window)


@pytest.mark.parametrize("ddof", [0, 2, 3])
def test_so_does_a_deviation_with_any_degrees_of_freedom(ddof):
    assert_same_bits(lambda: sw.RollingStd(3, ddof=ddof), seed=ddof)


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize("alpha", [1, 0.9, 0.5, 0.1, 0.02, 1e-6])
def test_so_does_an_average_that_forgets_quickly_or_slowly(alpha, adjust):
    assert_same_bits(lambda: sw.Ema(alpha=alpha, adjust=adjust), seed=1)


@pytest.mark.parametrize("periods", [1, 2, 64, 700])
@pytest.mark.parametrize("make", [sw.Lag, sw.Delta, partial(sw.Delta, mode="percent")])
def test_so_does_a_look_back(make, periods):
    assert_same_bits(lambda: make(periods), seed=periods)


@pytest.mark.parametrize("deadband", [0, 0.5])
def test_so_does_a_change_of_numbers(deadband):
    bulk, single = sw.Changed(deadband=deadband), sw.Changed(deadband=deadband)
    for part in hard_parts(seed=1):
        expected = [bool(single.update(it)) for it in part.tolist()]
        assert bulk.update_many(part).tolist() == expected
        assert pickle.dumps(bulk) == pickle.dumps(single)
    bulk.update("on")
    assert bulk.update_many(np.array([1.0, 1.0, 2.0])).tolist() == [True, False, True]


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("window", [1, 2, 21, 300])
def test_so_does_a_weighted_window(window, normalize):
    weights = np.random.default_rng(window).normal(size=window)
    assert_same_bits(lambda: sw.RollingWeighted(weights, normalize=normalize), seed=window)


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        partial(sw.Savgol, 1, order=0),
        partial(sw.Savgol, 21),
        partial(sw.Savgol, 8, order=3, deriv=2, delta=0.3),
        partial(sw.RollingWeighted, [1, -1, 2, 0.3], center=True),
        partial(sw.RollingWeighted, kernel="gaussian", window=101, center=True),
    ],
)
def test_so_does_a_filter_that_looks_ahead(make, timed):
    bulk, single = make(), make()
    start = 0
    for part in hard_parts(seed=2):
        times = np.arange(start, start + len(part)).astype("M8[s]")[:3000] if timed else None
        start += len(part)
        part = part[:3000] if timed else part
        rows = zip(part.tolist(), times if timed else [None] * len(part), strict=True)
        expected = [it for row in rows for it in single.update(*row)]
        assert_equal_with_signs(bulk.update_many(part, times), np.array(expected))
        assert pickle.dumps(bulk) == pickle.dumps(single)


@pytest.mark.parametrize(
    "formula", ["abs(x - 1) / (1 + x * x)", "1 / (1 / x)", "-floor(x) * round(x)", "max(x, -x)"]
)
def test_so_does_a_formula(formula):
    assert_same_bits(lambda: sw.Expr(formula), seed=3)


@pytest.mark.parametrize("make", [sw.RollingMean, sw.RollingMax, sw.RollingMedian, sw.Delta])
@pytest.mark.parametrize("missing", [np.nan, np.inf, -np.inf])
def test_a_lone_missing_value_is_passed_over_wherever_it_falls(make, missing):
    x = np.random.default_rng(4).normal(size=200)
    expected = make(6).update_many(x)
    for row in range(len(x) + 1):
        found = make(6).update_many(np.insert(x, row, missing))
        np.testing.assert_array_equal(found, np.insert(expected, row, np.nan))


def test_a_result_keeps_its_numbers_while_later_ones_reuse_memory():
    x = np.arange(400_000.0)
    kept = sw.Lag(1).update_many(x)
    for offset in range(1, 40):
        assert np.array_equal(sw.Lag(1).update_many(x + offset)[1:], x[:-1] + offset)
    assert np.array_equal(kept[1:], x[:-1])
