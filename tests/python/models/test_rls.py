import itertools
import re

import numpy as np
import pytest

import stillwell as sw
from support import assert_close, data_file


def fitted(X, y, **settings):
    rls = sw.Rls(**settings)
    rls.update_many(X, y)
    return rls


@pytest.mark.parametrize("parts", [1, 3])
@pytest.mark.parametrize("name", ["Norris", "Longley", "Wampler1", "NoInt1"])
def test_matches_nist_to_nine_digits(name, parts):
    text = data_file(f"nist/regression/{name}.dat").read_text()
    certified = [float(x) for x in re.findall(r"^\s+B\d+\s+(\S+)\s+\S+\s*$", text, re.MULTILINE)]
    table = np.loadtxt(text.rsplit("Data:", 1)[1].splitlines()[1:])
    X = table[:, 1:] ** np.arange(1, 6) if name == "Wampler1" else table[:, 1:]
    rls = sw.Rls(intercept=name != "NoInt1")
    for rows in np.array_split(np.arange(len(X)), parts):
        rls.merge(fitted(X[rows], table[rows, 0], intercept=name != "NoInt1"))
    assert_close(rls.state["coefficients"], certified)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("forgetting", "l2"), [(1, 0), (0.95, 0), (1, 3), (0.9, 3)])
def test_predicts_as_weighted_least_squares_on_the_earlier_rows(forgetting, l2, intercept):
    random = np.random.default_rng(1)
    X = random.normal(2, 1, (120, 3))
    y = X @ [1, -2, 3] + 40 + random.normal(size=120)
    out = sw.Rls(forgetting, l2=l2, intercept=intercept).update_many(X, y)

    terms = np.column_stack([np.ones(120), X]) if intercept else X
    for i in range(4, len(y)):
        roots = np.sqrt(forgetting ** np.arange(i - 1, -1, -1))
        penalty = np.sqrt(l2 * forgetting**i) * np.eye(terms.shape[1])[-3:]
        design = np.vstack([terms[:i] * roots[:, None], penalty])
        fit = np.linalg.lstsq(design, np.append(y[:i] * roots, [0, 0, 0]))[0]
        assert_close(out["prediction"][i], terms[i] @ fit)
    assert (out["residual"] == y - out["prediction"]).all()


@pytest.mark.parametrize("still", [0.0, 3.7])
def test_learns_again_after_standing_still(still):
    X = np.random.default_rng(2).normal(size=(6000, 2))
    rls = sw.Rls(forgetting=0.99)
    outputs = [
        rls.update_many(X[:100], X[:100] @ [5, 5]),
        rls.update_many(np.full((100_000, 2), still), np.zeros(100_000)),
        rls.update_many(X, X @ [2, -1] + 3),
    ]
    assert all(np.abs(out["prediction"]).max() < 1e3 for out in outputs)
    assert_close(rls.state["coefficients"], [3, 2, -1])


def test_a_collinear_feature_gets_no_weight():
    random = np.random.default_rng(3)
    x, noise = random.normal(20, 5, (2, 100_000))
    rls = sw.Rls()
    rls.update_many(np.column_stack([x, x * 1.8 + 32, np.full_like(x, 0.1)]), 2 * x + noise)
    assert_close(rls.state["coefficients"], [*np.polyfit(x, 2 * x + noise, 1)[::-1], 0, 0])


def test_a_missing_target_predicts_without_learning():
    rls = sw.Rls(forgetting=0.9)
    rls.update_many([[1], [2]], [3, 5])
    before = rls.state
    assert_close(rls.update([10]), [21, np.nan])
    assert_close(rls.update([None], 4), [np.nan, np.nan])
    assert rls.state == before


def test_the_number_of_features_must_not_change():
    rls = sw.Rls()
    rls.update([1, 2], 3)
    with pytest.raises(sw.UsageError, match="expected 2 features"):
        rls.update([1], 3)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("l2", [0, 1e-6, 3, 1e6])
def test_parts_merge_in_any_order_into_the_ridge_fit_of_all_rows(l2, intercept):
    random = np.random.default_rng(4)
    X = random.normal(2, 1, (90, 3))
    y = X @ [1, -2, 3] + 40 + random.normal(size=90)
    terms = np.column_stack([np.ones(90), X]) if intercept else X
    design = np.vstack([terms, np.sqrt(l2) * np.eye(terms.shape[1])[-3:]])
    expected = np.linalg.lstsq(design, np.append(y, [0, 0, 0]))[0]

    def part(rows):
        return fitted(X[rows], y[rows], l2=l2, intercept=intercept)

    for a, b, c in itertools.permutations([slice(2), slice(2, 50), slice(50, 80)]):
        for merged in part(a).merge(part(b)).merge(part(c)), part(a).merge(part(b).merge(part(c))):
            merged.update_many(X[80:], y[80:])
            assert_close(merged.state["coefficients"], expected)


def test_a_collinear_feature_gets_no_weight_from_a_merge():
    random = np.random.default_rng(5)
    a, b, noise = random.normal(20, 5, (3, 20_000))
    X, y = np.column_stack([a, b, a * 1.8 + 32, np.full_like(a, 0.1)]), 2 * a - b + noise
    merged = fitted(X[:7000], y[:7000]).merge(fitted(X[7000:], y[7000:]))
    expected = np.linalg.lstsq(np.column_stack([np.ones_like(a), a, b]), y)[0]
    assert_close(merged.state["coefficients"], [*expected, 0, 0])


def test_an_unlawful_merge_is_refused():
    with pytest.raises(sw.UsageError, match="merge"):
        sw.Rls(0.9).merge(sw.Rls(0.9))
    with pytest.raises(sw.UsageError, match="expected 2 features"):
        fitted([[1, 2]], [3]).merge(fitted([[1]], [3]))
