"""linear_regression and logistic_regression."""

import numpy as np
import pytest
from river import linear_model, optim, preprocessing
from scipy.special import expit

import stillwell as sw
from support import assert_close

RANDOM = np.random.default_rng(1)
X = RANDOM.normal([0, 1, -1], [1, 0.5, 1.5], (3000, 3))
Y = X @ [2, -3, 0] + 5 + RANDOM.normal(0, 0.1, 3000)
LABELS = X @ [2, -3, 0] + 2 + RANDOM.logistic(size=3000) > 0
KINDS = [(sw.LinearRegression, Y), (sw.LogisticRegression, LABELS)]
OPTIMIZERS = {"sgd": optim.SGD, "adagrad": optim.AdaGrad, "adam": optim.Adam}


def rivers_predictions(model, y):
    found = []
    for row, target in zip(X[:300].tolist(), y[:300].tolist(), strict=True):
        x = dict(enumerate(row))
        found.append(model.predict_proba_one(x)[True] if y is LABELS else model.predict_one(x))
        model.learn_one(x, target)
    return found


@pytest.mark.parametrize(
    "settings", [{}, {"l1": 0.1}, {"l2": 0.1}, {"intercept_lr": 0.1, "clip_gradient": 0.4}]
)
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize(("kind", "y"), KINDS)
def test_matches_river(kind, y, optimizer, standardize, settings):
    rivers = getattr(linear_model, kind.__name__)(OPTIMIZERS[optimizer](0.02), **settings)
    rivers = preprocessing.StandardScaler() | rivers if standardize else rivers
    ours = kind(optimizer, lr=0.02, standardize=standardize, **settings)
    assert_close(ours.update_many(X[:300], y[:300])["prediction"], rivers_predictions(rivers, y))


def test_matches_river_with_other_averages_and_with_no_limit_on_the_step():
    adam = {"beta_1": 0.5, "beta_2": 0.9, "eps": 0.01}
    for settings, optimizer in [
        ({"optimizer": "adam", **adam}, optim.Adam(**adam)),
        ({"lr": 0.1, "limit_step": False}, optim.SGD(0.1)),
    ]:
        ours = sw.LinearRegression(standardize=False, **settings).update_many(X[:300], Y[:300])
        expected = rivers_predictions(linear_model.LinearRegression(optimizer), Y)
        assert_close(ours["prediction"], expected)


@pytest.mark.parametrize("settings", [{}, {"standardize": False}, {"standardize": False, "lr": 5}])
def test_a_repeated_row_is_approached(settings):
    out = sw.LinearRegression(**settings).update_many([[100]] * 200, [10] * 200)
    assert (np.abs(out["residual"]) <= 10).all()
    assert_close(out["prediction"][-1], 10)


@pytest.mark.parametrize("unit", [100, 1e6, 1e100])
def test_unscaled_features_do_not_diverge(unit):
    y = X @ [2, -3, 0]
    out = sw.LinearRegression(standardize=False).update_many(X * unit, y)
    assert np.abs(out["residual"]).max() < 2 * np.abs(y).max()
    assert np.abs(out["residual"][-100:]).mean() < 0.01 * y.std()


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_default_fit_does_not_depend_on_units(unit):
    expected = sw.LinearRegression().update_many(X, Y + 100)["prediction"] * unit
    found = sw.LinearRegression().update_many(X / unit, (Y + 100) * unit)["prediction"]
    assert_close(found, expected)


@pytest.mark.parametrize("standardize", [True, False])
def test_coefficients_are_in_the_datas_units(standardize):
    linear = sw.LinearRegression(standardize=standardize)
    logistic = sw.LogisticRegression(standardize=standardize)
    linear.update_many(X, Y)
    logistic.update_many(X, LABELS)
    assert linear.state["coefficients"] == pytest.approx([5, 2, -3, 0], abs=0.1)
    assert_close(
        linear.predict([4, 5, 6]).prediction, np.dot(linear.state["coefficients"], [1, 4, 5, 6])
    )
    log_odds = np.dot(logistic.state["coefficients"], [1, 4, 5, 6])
    assert_close(logistic.predict([4, 5, 6]), [expit(log_odds), log_odds > 0])


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize(("kind", "y"), KINDS)
def test_a_row_that_cannot_be_learnt_from_leaves_no_trace(kind, y, optimizer, standardize):
    model = kind(optimizer, standardize=standardize)
    model.update_many(X[:50], y[:50])
    before = model.state
    assert np.isfinite(model.update(X[50]).prediction)
    assert np.isnan(model.update([1, None, 1], 1).prediction)
    assert np.isnan(model.update([1, 1e300, 1], 1).prediction)
    if kind is sw.LinearRegression:
        assert np.isnan(model.update(X[50], 1e300).residual)
    assert model.state == before
    with pytest.raises(sw.UsageError, match="expected 3 features"):
        model.update([1], 1)


def test_a_model_that_overflows_learns_again():
    model = sw.LinearRegression(standardize=False, limit_step=False)
    model.update_many([[1e100] * 3] * 2, [1e100] * 2)
    assert np.abs(model.update_many(X, Y)["residual"][-100:]).max() < 1


def test_classes_may_be_flags_or_numbers():
    expected = sw.LogisticRegression().update_many(X, LABELS)
    assert (expected["label"] == (expected["prediction"] > 0.5)).all()
    for y in LABELS.astype(int), 2.0 * LABELS - 1, np.where(LABELS, "true", "false"):
        found = sw.LogisticRegression().update_many(X, y)
        assert (found["prediction"] == expected["prediction"]).all()
