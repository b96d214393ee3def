"""`stillwell.sklearn.Transformer`, against pandas and scikit-learn's own checks."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import stillwell as sw
from handlers import numbered
from stillwell.sklearn import Transformer
from support import assert_close

ROWS = 240
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "k": np.tile(list("abc"), ROWS // 3),
        "ts": pd.Timestamp("2026-01-01", tz="Asia/Tokyo")
        + pd.to_timedelta(np.arange(ROWS) // 3, "h"),
        "x": RANDOM.normal(size=ROWS),
    }
)
STAGES = {"smooth": sw.Ema(alpha=0.2).on("x")}


def ema(frame, alpha=0.2):
    return frame.groupby("k").x.transform(lambda x: x.ewm(alpha=alpha).mean())


def timed():
    return Transformer(STAGES, key="k", time="ts")


ORDER_MATTERS = dict.fromkeys(
    ("check_methods_sample_order_invariance", "check_methods_subset_invariance"),
    "a row's features depend on the rows before it",
)
OTHER_ERROR = {"check_dtype_object": "a cell that is no number is an InputError, not a TypeError"}


@estimator_checks.parametrize_with_checks(
    [Transformer(sw.Ema(alpha=0.5)), Transformer(sw.Mean() | sw.Cusum())],
    expected_failed_checks=lambda _: ORDER_MATTERS | OTHER_ERROR,
)
def test_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
        "check_dataframe_column_names_consistency",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
def test_the_checks_of_names_and_outputs(check):
    getattr(estimator_checks, check)("Transformer", Transformer(sw.Ema(alpha=0.5)))


@pytest.mark.parametrize(
    "folds", [TimeSeriesSplit(6), KFold(4), KFold(4, shuffle=True, random_state=0)]
)
def test_a_fold_has_the_features_of_one_run_in_order_of_time(folds):
    for train, test in folds.split(X):
        fitted = timed()
        assert_close(fitted.fit_transform(X.iloc[train])[:, 0], ema(X.iloc[train]))
        for _ in range(2):
            assert_close(fitted.transform(X.iloc[test])[:, 0], ema(X).iloc[test])
        assert_close(fitted.transform(X.iloc[train])[:, 0], ema(X.iloc[train]))


def test_rows_may_go_on_at_the_last_training_time():
    fitted = Transformer({"sum": sw.Sum().on("x")}, time="ts").fit(X[:100])
    assert_close(fitted.transform(X[100:])[:, 0], X.x.cumsum()[100:])


@pytest.mark.parametrize(
    "convert",
    [
        lambda it: it.set_index("ts"),
        lambda it: it.astype({"k": "category", "x": "Float64"}),
        lambda it: it.assign(ts=it.ts.astype(str)),
        pl.from_pandas,
        lambda it: pa.Table.from_pandas(it, preserve_index=False),
    ],
)
def test_frames_of_any_kind_in_any_order(convert):
    test = X[100:].sample(frac=1, random_state=0)
    found = timed().fit(convert(X[:100][::-1])).transform(convert(test))
    assert_close(found[:, 0], ema(X)[test.index])


def test_an_array_has_its_key_and_time_by_position():
    array = np.column_stack([np.arange(ROWS) % 3, np.arange(ROWS) // 3, X.x])
    fitted = Transformer(sw.Ema(alpha=0.2), key=0, time=1, time_unit="s").fit(array[:100])
    assert_close(fitted.transform(array[100:])[:, 0], ema(X)[100:])
    assert list(fitted.get_feature_names_out(["k", "t", "kw"])) == ["kw_ema"]


def test_without_times_only_resume_uses_the_training_rows():
    fitted = Transformer(STAGES, key="k").fit(X[:100])
    assert_close(fitted.transform(X[100:])[:, 0], ema(X[100:]))
    fitted = Transformer(STAGES, key="k", resume=True).partial_fit(X[:50]).partial_fit(X[50:100])
    for _ in range(2):
        assert_close(fitted.transform(X[100:])[:, 0], ema(X)[100:])


@pytest.mark.parametrize("as_pipeline", [False, True])
def test_clones_and_pickles(as_pipeline):
    job = {"stages": STAGES | {"n": numbered}, "key": "k", "time": "ts"}
    first = Transformer(sw.Pipeline(**job)) if as_pipeline else Transformer(**job)
    train = X[:100].copy()
    first.set_output(transform="pandas").fit(train)
    train.loc[:, "x"] = 0.0
    with pytest.raises(NotFittedError):
        clone(first).transform(X)
    expected = pd.DataFrame({"smooth": ema(X), "n": X.groupby("k").cumcount() + 1.0})[100:]
    for other in (pickle.loads(pickle.dumps(first)), clone(first).fit(X[:100])):
        pd.testing.assert_frame_equal(other.transform(X[100:]), expected)


def test_a_search_finds_an_operators_parameter():
    model = make_pipeline(
        Transformer(sw.Pipeline(stages=STAGES, key="k", time="ts")), LinearRegression()
    )
    grid = {"transformer__stages__smooth__alpha": [0.05, 0.5, 0.9]}
    search = GridSearchCV(model, grid, cv=TimeSeriesSplit(3), n_jobs=2).fit(X, ema(X, 0.5))
    assert search.best_params_ == {"transformer__stages__smooth__alpha": 0.5}
    assert search.best_score_ == pytest.approx(1)
    assert model.get_params()["transformer__stages__smooth__alpha"] == 0.2


def test_a_chains_parameters():
    chain = Transformer(sw.Ema(alpha=0.1) | sw.Ema(alpha=0.2))
    chain.set_params(**chain.get_params())
    chain.set_params(stages__ema_2__alpha=None, stages__ema_2__span=9)
    assert_close(chain.fit_transform(X[["x"]])[:, 0], X.x.ewm(alpha=0.1).mean().ewm(span=9).mean())
    for name in ("stages__ema__alpah", "stages__kalman__Q"):
        with pytest.raises(ValueError, match=name.split("__")[-1]):
            chain.set_params(**{name: 1})


def test_in_a_column_transformer():
    frame = X.assign(z=-X.x)
    parts = [("sw", Transformer(sw.Ema(alpha=0.2), key="k"), ["k", "x", "z"])]
    columns = ColumnTransformer(parts).set_output(transform="pandas")
    expected = pd.DataFrame({"sw__x_ema": ema(X), "sw__z_ema": -ema(X)})
    pd.testing.assert_frame_equal(columns.fit_transform(frame), expected)


def test_cross_validation_has_no_cold_start():
    scores = cross_val_score(make_pipeline(timed(), LinearRegression()), X, ema(X), cv=KFold(2))
    assert scores[1] == pytest.approx(1)


@pytest.mark.parametrize("time", [None, "ts"])
def test_a_model_learns_from_y_only_after_it_has_predicted(time):
    frame, y = X[["x", "ts"] if time else ["x"]], 3 * X.x + 2
    model = Transformer(sw.Rls().pick("prediction"), time=time)
    seen = model.fit_transform(frame[:99], y[:99])
    assert_close(clone(model).fit_transform(frame[:99], y[:99] + (np.arange(99) == 98)), seen)
    np.testing.assert_allclose(model.transform(frame[99:])[:, 0], y[99:], atol=1e-3)
    if time:
        assert_close(model.transform(frame[:99]), seen)
    with pytest.raises(ValueError, match="requires y"):
        model.fit(frame)


def test_flags_are_numbers_and_texts_are_objects():
    frame = pd.DataFrame({"x": [1, None, 3], "s": ["a", None, "b"]})
    assert_close(Transformer(sw.Expr("x > 2")).fit_transform(frame)[:, 0], [0, np.nan, 1])
    assert list(Transformer(sw.FillForward().on("s")).fit_transform(frame)[:, 0]) == list("aab")


@pytest.mark.parametrize(
    ("transformer", "frame", "message"),
    [
        (Transformer({"w": sw.Window("1h")}, time="ts"), X, "one row for each row"),
        (Transformer(numbered), X.assign(x=100), "one row for each row"),
        (Transformer(STAGES, key="kk"), X, 'did you mean "k"'),
        (Transformer(STAGES, key=7), X, "none at 7"),
        (Transformer("ema"), X, "stages must be"),
        (timed(), X.assign(ts=X.ts.where(X.index != 5)), 'row 5: column "ts"'),
        (timed(), X.assign(x=["high"] + [1] * (ROWS - 1))[::-1], 'row 239: column "x"'),
    ],
)
def test_errors_name_their_cause(transformer, frame, message):
    with pytest.raises(ValueError, match=message):
        transformer.fit(frame)
    with pytest.raises(NotFittedError):
        transformer.transform(frame)


def test_a_store_is_refused():
    with (
        sw.Pipeline(stages=STAGES, store="state") as pipe,
        pytest.raises(ValueError, match="store"),
    ):
        Transformer(pipe).fit(X)


def test_a_split_inside_one_time_keeps_the_training_rows():
    rows = pd.DataFrame({"x": 1.0, "ts": pd.to_datetime(["2020-01-01"] * 100 + ["2020-01-02"] * 2)})
    fitted = Transformer(sw.Sum().on("x"), time="ts").fit(rows[:98])
    assert list(fitted.transform(rows[98:])[:, 0]) == [99, 100, 101, 102]


def test_a_row_never_takes_the_target_of_another_with_its_time():
    days = pd.date_range("2020-01-01", periods=6).repeat(2)
    rows = pd.DataFrame({"x": np.arange(1.0, 13), "ts": days})
    fitted = Transformer(sw.Rls(), time="ts").fit(rows[0::2], 2 * rows.x[0::2])
    assert fitted.transform(rows[1::2])[1:, 0] == pytest.approx(2 * rows.x[3::2], rel=1e-3)
