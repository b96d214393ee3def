import itertools

import numpy as np
import pytest
from river import linear_model
from scipy import stats

import stillwell as sw
from support import assert_close

RANDOM = np.random.default_rng(1)
X = RANDOM.normal(2, 1, (80, 3))
Y = X @ [1, -2, 3] + 4 + RANDOM.normal(size=80)


def closed_form(rows, x, alpha, beta, forgetting=1, intercept=True):
    """The coefficients after the first rows, and the mean and deviation that they give at x."""
    terms = np.column_stack([np.ones(rows), X[:rows]]) if intercept else X[:rows]
    x = np.append(1, x) if intercept else x
    weights = forgetting ** np.arange(rows - 1, -1, -1.0)
    prior = np.diag([0] * intercept + [alpha * forgetting**rows] * 3)
    noise_precision = beta or 1
    covariance = np.linalg.inv(prior + noise_precision * (terms.T * weights) @ terms)
    mean = noise_precision * covariance @ (terms.T * weights) @ Y[:rows]
    variance = 1 / noise_precision + x @ covariance @ x
    if beta:
        return mean, x @ mean, np.sqrt(variance)
    freedom = weights.sum() - intercept
    if freedom <= 2:
        return mean, x @ mean, np.nan
    squares = weights @ (Y[:rows] - terms @ mean) ** 2 + mean @ prior @ mean
    return mean, x @ mean, stats.t.std(freedom, scale=np.sqrt(variance * squares / freedom))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("forgetting", [1, 0.95])
@pytest.mark.parametrize("beta", [None, 4])
def test_matches_the_closed_form(beta, forgetting, intercept):
    model = sw.BayesianRegression(0.5, beta=beta, forgetting=forgetting, intercept=intercept)
    out = model.update_many(X, Y)
    for i in range(1, len(Y)):
        _, *expected = closed_form(i, X[i], 0.5, beta, forgetting, intercept)
        assert_close([out["prediction"][i], out["std"][i]], expected)
    expected = closed_form(len(Y), X[0], 0.5, beta, forgetting, intercept)[0]
    assert_close(model.state["coefficients"], expected)


def test_matches_river_from_the_first_row():
    ours = sw.BayesianRegression(2, beta=3, intercept=False)
    rivers = linear_model.BayesianLinearRegression(2, 3)
    for row, y in zip(X, Y, strict=True):
        expected = rivers.predict_dist_one(dict(enumerate(row)))
        assert_close(ours.predict(row), [expected.mu, expected.sigma])
        assert ours.predict(row) == ours.update(row, y)
        rivers.learn_one(dict(enumerate(row)), y)


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_learns_the_noise_in_any_unit(unit):
    random = np.random.default_rng(2)
    x = random.normal(size=(20_000, 2))
    y = (x @ [1, -2] + 1000 + random.normal(0, 0.5, 20_000)) * unit
    y[100] = x[200, 0] = 1e300
    model = sw.BayesianRegression()
    out = model.update_many(x, y)
    assert np.isnan(out["std"][:4]).all()
    assert np.mean(np.abs(y - out["prediction"]) < 1.96 * out["std"]) == pytest.approx(
        0.95, abs=0.01
    )
    assert model.state["noise_std"] / unit == pytest.approx(0.5, rel=0.02)


@pytest.mark.parametrize("beta", [None, 4])
def test_parts_merge_in_any_order_with_the_prior_counted_once(beta):
    def part(rows):
        model = sw.BayesianRegression(7, beta=beta)
        model.update_many(X[rows], Y[rows])
        return model

    coefficients, *expected = closed_form(80, [1, 5, -1], 7, beta)
    for a, b, c in itertools.permutations([slice(1), slice(1, 30), slice(30, 80)]):
        for merged in part(a).merge(part(b)).merge(part(c)), part(a).merge(part(b).merge(part(c))):
            assert_close(merged.state["coefficients"], coefficients)
            assert_close(merged.predict([1, 5, -1]), expected)
    with pytest.raises(sw.UsageError, match="merge"):
        sw.BayesianRegression(forgetting=0.9).merge(sw.BayesianRegression(forgetting=0.9))
