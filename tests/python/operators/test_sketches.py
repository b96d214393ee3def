"""`histogram` and `quantile`."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import stillwell as sw
from merging import joined, merges, splits, wide_values
from support import SECOND, assert_close, instants

NAN = np.nan
EDGES = [-2, -1, 0, 0.5, 2]
VALUES = np.random.default_rng(1).normal(0, 1.3, 300).round(1)
TIMES = np.random.default_rng(2).choice([0, 1, 400, 3000], 300).cumsum() * 10**6


def orders(n):
    random, i = np.random.default_rng(3), np.arange(n)
    noise, side = random.normal(size=n), (-1.0) ** i
    return {
        "random": noise,
        "offset": 1e9 + noise,
        "timestamps": 1.7e18 + 1e6 * i,
        "falling": -1.0 * i,
        "closing in": side * (n - i),
        "closing in on seven": (i // 2 % 7) * 1e7 + side * (n - i),
        "spreading": side * i,
        "sawtooth": i % 503 + i / n,
        "walk": noise.cumsum(),
        "narrowing": np.where(i < n // 10, 1e6 * noise, noise),
        "mostly zeros": np.where(random.random(n) < 0.9, 0, noise),
        "ties": random.poisson(3000, n).astype(float),
        "wide": np.sign(noise) * 10 ** random.uniform(-100, 100, n),
        "outliers": np.where(i % 1000 == 0, 1.7e308 * np.sign(noise), noise),
    }


ORDERS = orders(50_000)


def mid_rank(values, x, weights=None):
    return np.average((values < x) + (values == x) / 2, weights=weights)


def assert_counts(state, values, weights=None):
    expected = np.histogram(
        values, [-np.inf, *EDGES[:-1], np.nextafter(2, 3), np.inf], weights=weights
    )
    assert state["edges"] == EDGES
    assert_close([state["underflow"], *state["counts"], state["overflow"]], expected[0], atol=1e-12)


def test_fixed_bins_are_numpys():
    histogram = sw.Histogram(EDGES)
    values = np.append(VALUES, EDGES)
    histogram.update_many(values)
    assert histogram.state["counts"] == list(np.histogram(values, EDGES)[0])
    assert_counts(histogram.state, values)


def test_a_rank_is_the_distribution_of_the_earlier_counts():
    values = VALUES.clip(-2, 2)[:100]
    expected = [
        stats.rv_histogram(np.histogram(values[:n], EDGES), density=False).cdf(values[n])
        for n in range(1, 100)
    ]
    assert_close(sw.Histogram(EDGES).update_many(values), [NAN, *expected])


def test_a_value_outside_the_edges_ranks_in_the_middle_of_its_side():
    found = sw.Histogram([0, 1]).update_many([0.5, 9, 8, -1, -2])
    assert_close(found, [NAN, 1, 1.5 / 2, 0, 0.5 / 4])


@pytest.mark.parametrize(
    ("decay", "clock"), [({"alpha": 0.5}, np.arange(300)), ({"halflife": "5s"}, TIMES / SECOND / 5)]
)
def test_counts_and_ranks_decay(decay, clock):
    fixed = sw.Histogram(EDGES, **decay)
    fixed.update_many(VALUES, time=instants(TIMES))
    assert_counts(fixed.state, VALUES, 0.5 ** (clock[-1] - clock))
    expected = [mid_rank(VALUES[:n], VALUES[n], 0.5 ** -clock[:n]) for n in range(1, 300)]
    assert_close(
        sw.Histogram(bins=200, **decay).update_many(VALUES, time=instants(TIMES)), [NAN, *expected]
    )


def test_adaptive_bins_are_exact_for_few_distinct_values():
    expected = [stats.percentileofscore(VALUES[:n], VALUES[n], "mean") / 100 for n in range(1, 300)]
    histogram = sw.Histogram(bins=2 * len(set(VALUES)))
    assert_close(histogram.update_many(VALUES), [NAN, *expected])
    distinct, counts = np.unique(VALUES, return_counts=True)
    assert histogram.state["edges"] == list(distinct.repeat(2))
    assert histogram.state["counts"][::2] == list(counts)


@pytest.mark.parametrize("alpha", [None, 0.002])
@pytest.mark.parametrize("order", ORDERS)
def test_adaptive_ranks_are_close(order, alpha):
    values = ORDERS[order][:20_000]
    histogram = sw.Histogram(alpha=alpha)
    found = histogram.update_many(values)
    weights = (1 - (alpha or 0)) ** np.arange(20_000)[::-1]
    for n in range(1, 20_000, 199):
        assert abs(found[n] - mid_rank(values[:n], values[n], weights[-n:])) < 0.05
    assert len(histogram.state["counts"]) == 100
    assert_close(histogram.state["total"], weights.sum())


@settings(derandomize=True, deadline=None, max_examples=50)
@given(splits(st.sampled_from([*EDGES, -7, 0.2, 1e100])))
def test_merged_histograms_are_that_of_one_run(parts):
    values = joined(parts)
    for merged in merges(lambda: sw.Histogram(EDGES), parts):
        assert_counts(merged.state, values)
    for merged in merges(sw.Histogram, parts):
        assert_close(merged.update(0.2), mid_rank(np.array(values), 0.2))


@pytest.mark.parametrize("order", ["random", "offset", "timestamps", "walk", "mostly zeros"])
def test_merged_adaptive_bins_are_close(order):
    values = ORDERS[order][:8000]
    for merged in merges(sw.Histogram, np.split(values, [100, 3000, 7000])):
        assert len(merged.state["counts"]) == 100
        assert_close(merged.state["total"], 8000)
        for x in values[::400]:
            assert abs(pickle.loads(pickle.dumps(merged)).update(x) - mid_rank(values, x)) < 0.05


def test_decayed_histograms_do_not_merge():
    with pytest.raises(sw.UsageError, match="merge"):
        sw.Histogram(EDGES, alpha=0.1).merge(sw.Histogram(EDGES, alpha=0.1))


@pytest.mark.parametrize("edges", [10, [1], [1, 1, 2], [2, 1], [[1, 2], [3, 4]]])
def test_edges_must_rise(edges):
    with pytest.raises(sw.UsageError, match="edges must be a list"):
        sw.Histogram(edges)


def stated_error(n, q, size):
    return 3 * math.sqrt(q * (1 - q)) * max(0, math.log2(2 * n / size)) / size


def assert_within(estimate, values, q, error):
    """`values` are sorted, and `error` is a share of them."""
    n = len(values)
    low, high = q * (n - 1) - 1 - error * n, q * (n - 1) + 1 + error * n
    assert values[max(0, math.ceil(low))] <= estimate <= values[min(n - 1, math.floor(high))]


def assert_keeps_its_bounds(quantile, values):
    q, size, state = quantile.description["q"], quantile.description["size"], quantile.state
    assert state["count"] == len(values)
    assert state["rank_error"] <= stated_error(len(values), q, size)
    assert_within(state["value"], np.sort(values), q, state["rank_error"])


@pytest.mark.parametrize("q", [0, 0.1, 0.5, 0.99, 1])
def test_a_quantile_is_exact_for_few_distinct_values(q):
    for values in (VALUES, ORDERS["offset"][:100]):
        expected = [np.quantile(values[:n], q) for n in range(1, len(values) + 1)]
        assert_close(sw.Quantile(q, size=100).update_many(values), expected, atol=1e-15)


@pytest.mark.parametrize("size", [32, 100, 1000])
@pytest.mark.parametrize("order", ORDERS)
def test_a_quantile_keeps_its_bounds_in_any_order(order, size):
    values = ORDERS[order]
    for q in (0.01, 0.5, 0.999):
        quantile = sw.Quantile(q, size=size)
        for start in range(0, len(values), 7001):
            quantile.update_many(values[start : start + 7001])
            assert_keeps_its_bounds(quantile, values[: start + 7001])
        assert size < 100 or len(quantile.state["values"]) <= size


def test_the_extremes_stay_exact():
    values = ORDERS["walk"]
    assert list(sw.Quantile(0, size=32).update_many(values)) == list(np.minimum.accumulate(values))
    assert list(sw.Quantile(1, size=32).update_many(values)) == list(np.maximum.accumulate(values))


@pytest.mark.parametrize(("q", "error"), [(0.5, 0.0015), (0.99, 0.0003)])
def test_the_error_in_random_order_is_as_documented(q, error):
    values = np.random.default_rng(4).normal(size=1_000_000)
    assert_within(sw.Quantile(q).update_many(values)[-1], np.sort(values), q, error)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(splits(wide_values, most=25), st.sampled_from([0, 0.3, 0.5, 0.9]))
def test_small_merged_sketches_are_exact(parts, q):
    for merged in merges(lambda: sw.Quantile(q, size=100), parts):
        assert_close(merged.state["value"], np.quantile(joined(parts), q))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.sampled_from(list(ORDERS)),
    st.lists(st.integers(0, 4999), min_size=3, max_size=3),
    st.floats(0, 1),
    st.sampled_from([32, 200]),
)
def test_merged_sketches_keep_their_bounds(order, cuts, q, size):
    values = ORDERS[order][-5000:]
    for merged in merges(lambda: sw.Quantile(q, size=size), np.split(values, sorted(cuts))):
        assert_keeps_its_bounds(merged, values)


def test_a_deep_tree_of_merges_does_not_grow_the_sketch():
    level = []
    for part in np.array_split(ORDERS["random"], 256):
        level.append(sw.Quantile(size=100))
        level[-1].update_many(part)
    while len(level) > 1:
        for a, b in zip(level[::2], level[1::2], strict=True):
            a.merge(b)
        level = level[::2]
    assert len(level[0].state["values"]) == 100
    assert_keeps_its_bounds(level[0], ORDERS["random"])
