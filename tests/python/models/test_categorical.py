"""Categorical columns of the gradient-descent models."""

import pickle

import numpy as np
import pandas as pd
import pytest
from river import linear_model, optim

import stillwell as sw
from support import assert_close, stillwell


def payments(rows, categories, spread=1):
    random = np.random.default_rng(0)
    shop, x = random.integers(0, categories, rows), random.normal(size=rows)
    z = x + random.normal(0, spread, categories)[shop]
    y = random.random(rows) < 1 / (1 + np.exp(-z))
    return pd.DataFrame({"x": x, "shop": [f"s{i}" for i in shop], "y": y * 1.0, "z": z})


def rivers(model, frame):
    predictions = []
    for x, shop, y in frame[["x", "shop", "y"]].itertuples(index=False):
        predictions.append(model.predict_proba_one({"x": x, shop: 1})[True])
        model.learn_one({"x": x, shop: 1}, bool(y))
    return np.array(predictions)


def predictions(stage, frame):
    with sw.Pipeline(stages={"m": stage}) as pipe:
        return np.asarray(pipe.process(frame)["m_prediction"])


@pytest.mark.parametrize("name", ["SGD", "AdaGrad"])
def test_with_a_rate_it_is_rivers_model_on_one_hot_features(name):
    frame = payments(2000, 50)
    model = sw.LogisticRegression(name.lower(), lr=0.1, standardize=False, categorical="shop")
    expected = rivers(linear_model.LogisticRegression(getattr(optim, name)(0.1)), frame)
    assert_close(predictions(model.on("x", target="y"), frame), expected)


@pytest.mark.parametrize("spread", [0.3, 1])
def test_the_defaults_are_more_accurate_than_rivers_on_10000_categories(spread):
    frame = payments(60_000, 10_000, spread)
    found = predictions(sw.LogisticRegression(categorical="shop").on("x", target="y"), frame)
    expected = rivers(linear_model.LogisticRegression(), frame)
    ours, theirs = (-np.log(np.where(frame.y, p, 1 - p)).mean() for p in (found, expected))
    assert ours < theirs


def test_columns_that_tell_nothing_cost_almost_nothing():
    frame, random = payments(30_000, 1, 0), np.random.default_rng(1)
    columns = {f"c{i}": random.integers(0, 1000, len(frame)) for i in range(8)}
    stage = sw.LogisticRegression(categorical=list(columns)).on("x", target="y")
    found, best = predictions(stage, frame.assign(**columns)), 1 / (1 + np.exp(-frame.z))
    ours, least = (-np.log(np.where(frame.y, p, 1 - p)).mean() for p in (found, best))
    assert ours < least + 0.01


@pytest.mark.parametrize("inputs", [["x"], ["shop", "x"]])
def test_a_keys_model_predicts_as_its_stage_does(inputs):
    frame = payments(500, 10).assign(shop=np.arange(500) % 10)
    stage = sw.LinearRegression(categorical="shop").on(inputs, target="z")
    with sw.Pipeline(stages={"m": stage}) as pipe:
        pipe.process(frame[:-1])
        found = pipe.model("m").predict(frame.iloc[-1]).prediction
        assert found == pipe.process(frame[-1:]).m_prediction.item()


def test_a_linear_model_learns_each_categorys_effect_at_any_level():
    frame = payments(5000, 50).eval("z = z + 1000")
    found = predictions(sw.LinearRegression(categorical="shop").on("x", target="z"), frame)
    assert np.std((found - frame.z)[-1000:]) < 0.15


def test_one_wild_target_leaves_no_lasting_error():
    frame = payments(20_000, 200)
    frame["noisy"] = frame.z + np.random.default_rng(1).normal(0, 0.3, len(frame))
    frame.loc[5000, "noisy"] = 1e6
    found = predictions(sw.LinearRegression(categorical="shop").on("x", target="noisy"), frame)
    assert np.std((found - frame.z)[-5000:]) < 0.15


@pytest.mark.parametrize(("before", "after"), [({}, {"lr": 0.1}), ({"lr": 0.1}, {})])
def test_a_change_of_rate_keeps_what_the_categories_have_learnt(before, after):
    frame = payments(500, 50)
    unlabelled, found = frame[:50].assign(y=np.nan), []
    for parameters, rows in [(before, frame), (after, unlabelled)]:
        stage = sw.LogisticRegression(categorical="shop", **parameters).on("x", target="y")
        with sw.Pipeline(stages={"m": stage}, store="s", evolve=True) as pipe:
            pipe.process(rows)
            found.append(list(pipe.process(unlabelled).m_prediction))
    assert found[0] == found[1]


def test_rows_arrays_pickles_stages_and_the_command_agree():
    frame = payments(300, 20)
    frame.loc[::7, "shop"] = None
    model = sw.LogisticRegression(categorical=["shop"])
    expected = predictions(model.on("x", target="y"), frame)
    assert list(predictions(model.on("shop", "x", target="y"), frame)) == list(expected)
    found = list(model.update_many(frame[["shop", "x"]][:100], frame.y[:100])["prediction"])
    model = pickle.loads(pickle.dumps(model))
    found += [model.update(row, row["y"]).prediction for row in frame[100:].to_dict("records")]
    assert found == list(expected)
    frame.to_csv("in.csv", index=False)
    stage = "m=logistic_regression(x, categorical=[shop], target=y)"
    stillwell("run", "--input", "in.csv", "--output", "out.csv", "--stage", stage)
    assert_close(pd.read_csv("out.csv").m_prediction, expected)


def test_a_code_is_one_category_in_any_type_and_buckets_bound_the_state():
    model = sw.LinearRegression(categorical="code")
    for code in (17, 17.0, "17", "17.0", "017", None):
        model.update([code], 1.0)
    assert len(model.state["categories"]) == 2
    model = sw.LinearRegression(categorical="code", buckets=8)
    model.update_many({"code": np.arange(1000)}, np.ones(1000))
    assert len(model.state["categories"]) == 8


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"categorical": ["a", "a"]}, "twice"),
        ({"buckets": 8}, "needs categorical"),
        ({"label_by": "id"}, "needs wait"),
        ({"label_by": "id", "wait": 5}, "a duration"),
        ({"wait": "1d"}, "need label_by"),
    ],
)
def test_inconsistent_parameters_are_refused(given, message):
    with pytest.raises(sw.UsageError, match=message):
        sw.LogisticRegression(**given)
