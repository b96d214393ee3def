import numpy as np
import pytest
from river import anomaly
from sklearn.metrics import roc_auc_score

import stillwell as sw
from support import assert_close

WINDOW = 250
SEEDS = range(8)


def with_anomalies(features, spread, clusters, seed):
    """Clusters in the unit cube, with 4% of the rows drawn from anywhere in it."""
    random = np.random.default_rng(seed)
    X = random.normal(0, spread, (1500, features)) + random.choice(clusters, (1500, 1))
    is_anomaly = random.random(1500) < 0.04
    X[is_anomaly] = random.random((is_anomaly.sum(), features))
    return X.clip(0, 1), is_anomaly


def rivers_scores(X, **settings):
    model, scores = anomaly.HalfSpaceTrees(**settings), []
    for row in X.tolist():
        scores.append(model.score_one(dict(enumerate(row))))
        model.learn_one(dict(enumerate(row)))
    return np.array(scores)


def alarms(X, **settings):
    return np.flatnonzero(sw.HalfSpaceTrees(**settings).update_many(X)["alarm"]).tolist()


@pytest.mark.parametrize("shape", [(2, 0.05, [0.5]), (6, 0.1, [0.5]), (3, 0.04, [0.3, 0.7])])
def test_ranks_anomalies_as_well_as_river(shape):
    areas = []
    for seed in SEEDS:
        X, is_anomaly = with_anomalies(*shape, seed)
        scores = [
            rivers_scores(X, seed=seed),
            sw.HalfSpaceTrees(seed=seed, limits=[0, 1]).update_many(X)["score"],
            sw.HalfSpaceTrees(seed=seed).update_many(X * np.logspace(-9, 9, shape[0]))["score"],
        ]
        areas.append([roc_auc_score(is_anomaly[WINDOW:], score[WINDOW:]) for score in scores])
    rivers, *ours = np.mean(areas, axis=0)
    assert ours == pytest.approx([rivers, rivers], abs=0.02)


def test_scores_equal_rivers_where_the_cuts_cannot_matter():
    """Rows at the two ends of the box part at the root, and meet no other cut."""
    X = (np.random.default_rng(1).random((400, 1)) < 0.15).astype(float)
    settings = {"n_trees": 3, "height": 5, "window_size": 20}
    found = sw.HalfSpaceTrees(**settings, limits=[0, 1]).update_many(X)["score"]
    assert_close(found, rivers_scores(X, **settings))


@pytest.mark.parametrize("features", [1, 4, 10])
def test_false_alarms_are_rare_on_gaussian_noise(features):
    noise = np.random.default_rng(2).normal(size=(150_000, features))
    assert len(alarms(noise)) < 15


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (10, 0), (1, 1e6), (1e-100, 0), (1e100, 0)])
def test_wild_rows_raise_the_same_alarms_in_any_unit(unit, offset):
    X = np.random.default_rng(3).normal(size=(2000, 3))
    X[300, 0], X[700, 1], X[900, 2] = 8, 1e150, -8
    assert alarms(X * unit + offset) == [300, 700, 900]


def test_features_that_are_usual_alone_but_not_together_score_high():
    random = np.random.default_rng(8)
    X = random.normal(0, 0.1, (2000, 6)) + random.choice([-1, 1], (2000, 1))
    X[1400] = [1, -1, 1, -1, 1, -1]
    out = sw.HalfSpaceTrees().update_many(X)
    assert out["score"].argmax() == 1400
    assert out["score"][1400] < 1
    assert 1400 in alarms(X, tolerance=2)


def test_the_largest_numbers_spoil_nothing():
    X = np.random.default_rng(4).normal(size=(1000, 2))
    X[300], X[600] = [1.7e308, -1.7e308], 8
    assert alarms(X) == [300, 600]


@pytest.mark.parametrize("start", [0, 5, 130])
def test_three_levels_raise_two_alarms(start):
    values = np.random.default_rng(5).normal(size=3000) + np.repeat([0, 10, -5], 1000)
    assert alarms(values[start:]) == [1000 - start, 2000 - start]


def test_constant_and_sparse_series_raise_no_stream_of_alarms():
    random = np.random.default_rng(6)
    sparse = random.normal(5, 1, 20_000) * (random.random(20_000) < 0.1)
    for values, most in (np.full(2000, 3.7), 0), (sparse, 2):
        out = sw.HalfSpaceTrees().update_many(values)
        assert ((out["score"] >= 0) & (out["score"] <= 1)).all()
        assert out["alarm"].sum() <= most
    assert alarms([3.7] * 300 + [3.8]) == [300]


@pytest.mark.parametrize("share", [0.1, 0.05, 0.03, 0.01])
@pytest.mark.parametrize("kind", ["flags", "positive", "signed", "beside dense features"])
def test_mostly_zeros_raise_few_alarms_and_a_wild_value_raises_one(kind, share):
    random = np.random.default_rng(9)
    rows, wild = 20_000, 15_100
    sizes = 1.0 if kind == "flags" else random.normal(0 if kind == "signed" else 5, 1, rows)
    X = sizes * (random.random(rows) < share)
    X[[wild, wild + 600]] = 100
    if kind == "beside dense features":
        X = np.column_stack([X, random.normal(size=(rows, 2))])
    found = alarms(X)
    assert {wild, wild + 600} <= set(found)
    assert len(found) < rows * share / 20
    assert alarms(X * 10) == alarms(X + 1e6) == found


def test_a_given_threshold_alarms_where_the_score_rises_past_it():
    X = np.random.default_rng(7).normal([0, 100], [1, 10], (1000, 2))
    out = sw.HalfSpaceTrees(limits=[[-5, 5], [50, 150]], threshold=0.9).update_many(X)
    above = out["score"] > 0.9
    assert 0 < above.mean() < 0.5
    assert (out["alarm"][1:] == above[1:] & ~above[:-1]).all()


@pytest.mark.parametrize("limits", [[1, 0], [0, 1, 2], 1, [[0, 1], [2, 2]]])
def test_wrong_limits_are_refused(limits):
    with pytest.raises(sw.UsageError, match="limits must"):
        sw.HalfSpaceTrees(limits=limits)
