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
