import itertools

import numpy as np
import pytest
from river import preprocessing

import stillwell as sw
from support import assert_close

RANDOM = np.random.default_rng(1)
X = RANDOM.normal([0, 1000, 3, 3, 7], [1, 5, 1, 1, 0], (200, 5)) * [1, 1, 1e-100, 1e100, 1]
X[RANDOM.random(X.shape) < 0.1] = np.nan


@pytest.mark.parametrize("with_std", [True, False])
def test_matches_river_on_the_inputs_that_each_row_has(with_std):
    ours, rivers = sw.StandardScaler(5, with_std=with_std), preprocessing.StandardScaler(with_std)
    assert ours.outputs == tuple(f"value{i}" for i in range(5))
    for row in X:
        x = {i: value for i, value in enumerate(row) if not np.isnan(value)}
        expected = rivers.transform_one(x)
        assert_close(ours.update(row), [expected.get(i, np.nan) for i in range(5)])
        rivers.learn_one(x)


def test_a_huge_value_is_missing():
    assert_close(sw.StandardScaler().update_many([1, 3, 1e300, 5]), [0, 0, np.nan, 3])


def test_parts_merge_in_any_order():
    def part(rows):
        scaler = sw.StandardScaler(5)
        scaler.update_many(X[rows])
        return scaler

    for a, b, c in itertools.permutations([slice(1), slice(1, 70), slice(70, 200)]):
        for merged in part(a).merge(part(b)).merge(part(c)), part(a).merge(part(b).merge(part(c))):
            assert_close(merged.state["count"], np.isfinite(X).sum(axis=0))
            assert_close(merged.state["mean"], np.nanmean(X, axis=0))
            assert_close(merged.state["std"], np.nanstd(X, axis=0))
