import io

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import stillwell as sw
from support import assert_close, stillwell

ROWS = (2, 3, 10, 200)


@pytest.mark.parametrize("forgetting", [1, 0.9])
@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_regression_matches_scikit_learn(unit, forgetting):
    random = np.random.default_rng(1)
    y = random.normal(1000, 3, 200) * unit
    predictions = y + random.normal(size=200) * unit
    out = sw.Metrics(forgetting=forgetting).update_many(predictions, y)
    references = {
        "mae": metrics.mean_absolute_error,
        "rmse": metrics.root_mean_squared_error,
        "r2": metrics.r2_score,
    }
    for n in ROWS:
        weights = forgetting ** np.arange(n)[::-1]
        for name, reference in references.items():
            assert_close(out[name][n - 1], reference(y[:n], predictions[:n], sample_weight=weights))
    assert np.isnan([out["r2"][0], *out["accuracy"], *out["log_loss"]]).all()


@pytest.mark.parametrize("forgetting", [1, 0.9])
def test_classification_matches_scikit_learn(forgetting):
    random = np.random.default_rng(2)
    p = np.append([0, 1, 0, 1, 0.5], random.random(195))
    y = np.append([True, True, False, False, True], random.random(195) < p[5:])
    out = sw.Metrics("classification", forgetting=forgetting).update_many(p, y)
    for n in ROWS:
        weighted = {"sample_weight": forgetting ** np.arange(n)[::-1]}
        assert_close(out["accuracy"][n - 1], metrics.accuracy_score(y[:n], p[:n] > 0.5, **weighted))
        assert_close(
            out["log_loss"][n - 1], metrics.log_loss(y[:n], p[:n], labels=[0, 1], **weighted)
        )
    assert np.isnan([out["mae"], out["rmse"], out["r2"]]).all()


@pytest.mark.parametrize("predictions", [[3, 3, 3], [3, 4, 3]])
def test_r2_of_equal_targets_matches_scikit_learn(predictions):
    found = sw.Metrics().update_many(predictions, [3, 3, 3])["r2"][-1]
    assert found == metrics.r2_score([3, 3, 3], predictions)


def test_a_row_that_cannot_be_scored_is_missing():
    out = sw.Metrics().update_many([1, np.nan, 1, 1e300, 1], [2, 1, np.nan, 1, 4])
    assert_close(out["mae"], [1, np.nan, np.nan, np.nan, 2])
    out = sw.Metrics("classification").update_many([0.9, 1.5, -0.1, 0.9], [1, 1, 0, 0])
    assert_close(out["accuracy"], [1, np.nan, np.nan, 0.5])


def test_scores_a_model_in_a_job(tmp_path):
    job = tmp_path / "job.toml"
    job.write_text("""
        [[stage]]
        name = "model"
        op = "logistic_regression"
        input = "x"
        target = "y"

        [[stage]]
        name = "so_far"
        op = "metrics"
        task = "classification"
        input = "model_prediction"
        target = "y"
    """)
    rows = "".join(f"{x},{str(x > 0).lower()}\n" for x in np.random.default_rng(3).normal(size=100))
    out = pd.read_csv(io.StringIO(stillwell("run", job, stdin="x,y\n" + rows).stdout))
    last = out.iloc[-1]
    assert_close(last["so_far_accuracy"], metrics.accuracy_score(out["y"], out["model_label"]))
    assert_close(last["so_far_log_loss"], metrics.log_loss(out["y"], out["model_prediction"]))
