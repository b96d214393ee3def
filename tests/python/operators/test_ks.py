import numpy as np
import pytest
from scipy.stats import ks_2samp

import stillwell as sw
from support import assert_close


def series(ties, rows=260):
    values = np.random.default_rng(1).normal(size=rows) + 3 * (np.arange(rows) > rows * 0.6)
    return values.round() if ties else values


def assert_matches(out, pairs):
    """`pairs` has the two samples of each of the last rows, and all earlier rows are missing."""
    results = [ks_2samp(reference, window, method="exact") for reference, window in pairs]
    warm_up = [np.nan] * (len(out["score"]) - len(results))
    assert_close(out["score"], warm_up + [result.statistic for result in results])
    assert_close(out["pvalue"], warm_up + [result.pvalue for result in results])


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize(("m", "n"), [(40, 10), (17, 23), (1, 2), (200, 50)])
def test_sliding_and_frozen_match_scipy(m, n, ties):
    x = series(ties, m + n + 150)
    ends = range(m + n, len(x) + 1)
    sliding = sw.Ks(window=n, reference_size=m).update_many(x)
    assert_matches(sliding, [(x[i - n - m : i - n], x[i - n : i]) for i in ends])
    frozen = sw.Ks(window=n, reference_size=m, reference="frozen").update_many(x)
    assert_matches(frozen, [(x[:m], x[i - n : i]) for i in ends])
    given = sw.Ks(window=n, reference="frozen", sample=x[:m]).update_many(x)
    assert_matches(given, [(x[:m], x[i - n : i]) for i in range(n, len(x) + 1)])


def test_ties_and_the_newest_value_count():
    ks = sw.Ks(window=4, reference_size=4)
    result = [ks.update(x) for x in (0, 0, 0, 1, 0, 1, 1, 1)][-1]
    assert_close(result[:2], [0.5, 0.7714285714])


def test_a_tiny_p_value_keeps_its_digits():
    x = np.arange(250.0)
    assert_matches(sw.Ks().update_many(x), [(x[:200], x[200:])])


@pytest.mark.parametrize("ties", [False, True])
def test_history_is_within_its_stated_bounds(ties):
    x, n = series(ties, 1200), 50
    ks = sw.Ks(window=n, reference_size=100, reference="history")
    ks.update_many(x[:149])
    for i in range(150, len(x), 7):
        score, pvalue, _ = ks.update(x[i - 1])
        exact = ks_2samp(x[: i - n], x[i - n : i], method="exact")
        if ties:
            assert_close(score, exact.statistic)
            if exact.pvalue > 1e-5:
                assert 0.5 < pvalue / exact.pvalue < 2
        else:
            heaviest = np.diff([0, *ks.state["histogram"]["through"]]).max() / (i - n)
            assert exact.statistic - heaviest - 1e-12 <= score <= exact.statistic + 1e-12
        ks.update_many(x[i : i + 6])


@pytest.mark.parametrize(("m", "n"), [(12, 3), (20, 10), (30, 47)])
def test_a_short_history_matches_scipy(m, n):
    x = series(ties=True, rows=200)
    out = sw.Ks(window=n, reference_size=m, reference="history").update_many(x)
    assert_matches(out, [(x[: i - n], x[i - n : i]) for i in range(m + n, 201)])


def test_a_sample_is_a_frozen_reference():
    x = series(ties=False, rows=60)
    out = sw.Ks(window=10, sample=x[:25]).update_many(x)
    assert_matches(out, [(x[:25], x[i - 10 : i]) for i in range(10, 61)])
    with pytest.raises(sw.UsageError, match="a sample is a frozen reference"):
        sw.Ks(sample=x, reference="history")


lasting_references = pytest.mark.parametrize(
    "params",
    [
        {"reference": "frozen"},
        {"reference": "history"},
        {"sample": np.random.default_rng(99).normal(size=300)},
    ],
    ids=["frozen", "history", "sample"],
)


def alarms(values, params):
    return np.flatnonzero(sw.Ks(**params).update_many(values)["alarm"])


@lasting_references
@pytest.mark.parametrize("levels", [(0, 5, 2), (0, 2, 4), (0, 3, 0), (0, 2, 2)])
@pytest.mark.parametrize("seed", range(5))
def test_each_change_of_level_gives_one_alarm(params, levels, seed):
    x = np.repeat(levels, 1000) + np.random.default_rng(seed).normal(size=3000)
    changes = 1000 * (np.flatnonzero(np.diff(levels)) + 1)
    assert list(alarms(x, params) // 50) == list(changes // 50)


@lasting_references
@pytest.mark.parametrize("shift", [0, 0.7, 3])
def test_false_alarms_are_rare_before_a_change_and_after_it(params, shift):
    x = np.random.default_rng(2).normal(size=100_000)
    x[1000:] += shift
    assert len(alarms(x, params)) < 10
