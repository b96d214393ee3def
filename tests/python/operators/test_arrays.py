"""The faster ways for long arrays change no bit."""

import pickle

import numpy as np
import pytest

import stillwell as sw


def assert_same_bits(make, seed):
    random = np.random.default_rng(seed)
    parts = [
        random.normal(size=5000),
        1e9 + random.integers(0, 50, 4000) * 2.0**-23,
        np.full(1500, 0.1),
        random.choice([0.0, -0.0, 1.0, 1e308, -1e308], 3000),
        random.choice([0.0, -0.0], 3000),
        np.where(random.random(5000) < 0.02, np.nan, random.normal(size=5000).cumsum()),
        random.normal(size=20_001),
    ]
    x = np.concatenate(parts)
    bulk, single = make(), make()
    found = np.concatenate([bulk.update_many(part) for part in np.split(x, [7, 12_000])])
    expected = np.array([single.update(it) for it in x.tolist()])
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(found)].all()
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


def test_a_result_keeps_its_numbers_while_later_ones_reuse_memory():
    x = np.arange(400_000.0)
    kept = sw.Lag(1).update_many(x)
    for offset in range(1, 40):
        assert np.array_equal(sw.Lag(1).update_many(x + offset)[1:], x[:-1] + offset)
    assert np.array_equal(kept[1:], x[:-1])
