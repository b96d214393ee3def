"""Forecast intervals and paths, and smoothing whose rates adapt."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import stillwell as sw

STEPS = np.arange(4000)
NOISE = np.random.default_rng(1).normal(size=(2, len(STEPS)))
WAVE = 5 * np.sin(STEPS * np.pi / 12)


def local_level(random, rows):
    return random.normal(size=rows).cumsum() + random.normal(0, 2, rows)


def winters(random, rows):
    errors = random.normal(size=rows)
    level = 0.4 * (errors.cumsum() - errors)
    season = 0.2 * (errors.reshape(-1, 12).cumsum(axis=0).ravel() - errors)
    return level + season + errors + np.resize(WAVE[:24:2], rows)


@pytest.mark.parametrize(
    ("simulate", "make"),
    [
        (local_level, sw.Kalman.fit),
        (local_level, lambda history: sw.HoltWinters()),
        (winters, lambda history: sw.HoltWinters.fit(history, seasonality=12)),
    ],
)
def test_intervals_cover_their_share_at_1_and_24_steps(simulate, make):
    history, *rest = simulate(np.random.default_rng(2), 72_000).reshape(-1, 6000)
    model, inside = make(history), []
    model.update_many(history)
    for day in np.reshape(rest, (-1, 24)):
        ahead = model.forecast(24, level=0.95)
        inside.append((ahead["lower"] < day) & (day < ahead["upper"]))
        model.update_many(day)
    assert np.mean(inside, axis=0)[[0, 23]] == pytest.approx(0.95, abs=0.02)


def coverage(series, model, hidden=lambda history: history):
    """The share of the series whose 1st and 24th of the last 24 values are in their intervals."""
    inside = []
    for values in series:
        fresh = sw.HoltWinters(**model)
        fresh.update_many(hidden(values[:-24]))
        ahead = fresh.forecast(24, level=0.95)
        inside.append((ahead["lower"] < values[-24:]) & (values[-24:] < ahead["upper"]))
    return np.mean(inside, axis=0)[[0, 23]]


@pytest.mark.parametrize("absent", [STEPS[:300] >= 290, NOISE[1, :300] > 0], ids=["last", "half"])
def test_intervals_allow_for_missing_rows(absent):
    walks = np.random.default_rng(3).normal(size=(1500, 324)).cumsum(axis=1)
    found = coverage(walks, {"alpha": 1}, lambda history: np.where(absent, np.nan, history))
    assert found == pytest.approx(0.95, abs=0.02)


def test_a_young_models_errors_fade_from_its_intervals():
    random = np.random.default_rng(4)
    series = [winters(random, 204) for _ in range(2000)]
    found = coverage(series, {"alpha": 0.4, "gamma": 0.2, "seasonality": 12})
    assert found == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize("multiplicative", [False, True])
@pytest.mark.parametrize("season", [7, 24])
def test_adaptive_rates_carry_a_new_trend_past_one_season(season, multiplicative):
    line, wave = 100 + np.maximum(0, STEPS - 100), np.sin(2 * np.pi * STEPS / season)
    values = (line * (1 + wave / 10) if multiplicative else line + 10 * wave) + NOISE[0]
    model = sw.HoltWinters(seasonality=season, beta=0.1, horizon=48, multiplicative=multiplicative)
    errors = model.update_many(values)["forecast"][:-47] - values[47:]
    assert np.sqrt(np.mean(errors[1000:] ** 2)) < 2.5


@pytest.mark.parametrize("convert", [lambda it: it, pl.from_pandas, pa.table])
@pytest.mark.parametrize("zone", ["America/New_York", None])
@pytest.mark.parametrize("key", [7, 2.5, True, "a", pd.Timestamp("2026-01-01")])
def test_a_pipelines_forecasts_join_to_its_input(convert, zone, key):
    times = pd.date_range("2026-06-01", periods=6, freq="h", tz=zone, unit="us")
    rows = pd.DataFrame({"k": key, "t": times, "x": 1.0})
    stages = {"h": sw.HoltWinters(step="1h").on("x")}
    pipe = sw.Pipeline(key="k", time="t", timezone="Europe/Paris", stages=stages)
    pipe.process(convert(rows[:4].copy()))
    paths, later = pipe.forecast("h", 2), convert(rows[4:].reset_index(drop=True))
    assert type(paths) is type(later)
    assert all(paths[name].equals(later[name]) for name in "kt")


def test_a_new_parameter_is_absent_unless_given_so_that_older_stores_match():
    assert set(sw.HoltWinters().params) == {"seasonality", "multiplicative", "damping", "horizon"}


def test_a_forecast_over_time_asks_for_step():
    with pytest.raises(sw.UsageError, match="needs `step`"):
        sw.HoltWinters().forecast(2, every="1h")


def test_a_kinematic_path_bounds_the_reading():
    model = sw.Kinematic(R=4)
    model.update_many([0, 10, 20], time=[0, 1, 2], time_unit="s")
    path = model.forecast("3s", every="1s", level=0.95)
    np.testing.assert_allclose(path["forecast"], [30, 40, 50])
    width = 1.959964 * np.sqrt(path["position_var"] + 4)
    np.testing.assert_allclose(path["upper"] - path["forecast"], width, rtol=1e-6)


def test_a_pipeline_forecasts_for_every_key_after_a_restart():
    stages = {
        "h": sw.HoltWinters(alpha=1, beta=1, step="1s").on("x"),
        "all": sw.Kalman().on("x").by(),
    }
    job = {"key": "k", "time": "t", "time_unit": "s", "stages": stages, "store": "state"}
    rows = pd.DataFrame({"k": list("bababa"), "t": [0, 0, 1, 1, 2, 2], "x": [9.0, 1, 8, 2, 7, 3]})
    with sw.Pipeline(**job) as pipe:
        pipe.process(rows)
        assert len(pipe.forecast("all", 5, level=0.9).index) == 5
    with sw.Pipeline(**job) as pipe:
        paths = pipe.forecast("h", 2)
    assert list(paths["k"]) == list("aabb")
    assert list(paths["t"].astype("M8[s]").astype(int)) == [3, 4, 3, 4]
    assert list(paths["forecast"]) == [4.5, 6, 5.5, 4]  # The warm-up starts from a mean.


@pytest.mark.parametrize("season", [0, WAVE], ids=["flat", "wave"])
@pytest.mark.parametrize("noise", [NOISE[0], NOISE[0].cumsum()], ids=["white", "walk"])
def test_adaptive_rates_come_near_the_least_possible_error(noise, season):
    residuals = sw.HoltWinters(seasonality=24).update_many(noise + season)["residual"]
    assert np.sqrt(np.mean(residuals[500:] ** 2)) < 1.04 * NOISE[0, 500:].std()


@pytest.mark.parametrize("row", [25, 100, 3000])
def test_one_wild_reading_is_as_if_it_were_missing(row):
    values = WAVE + NOISE[0].cumsum()
    wild, absent = (
        sw.HoltWinters(seasonality=24).update_many(np.where(row == STEPS, x, values))["forecast"]
        for x in (999, np.nan)
    )
    np.testing.assert_array_equal(wild, absent)


@pytest.mark.parametrize("season", [0, 4, 24])
@pytest.mark.parametrize("rows", [[0], [1], [3], [5, 500], [300, 301], [300, 301, 302, 500]])
def test_wild_readings_at_the_start_or_in_a_run_leave_no_mark(rows, season):
    values = (NOISE[0] + WAVE * (season == 24))[:600]
    clean, wild = (sw.HoltWinters(seasonality=season) for _ in range(2))
    expected = clean.update_many(values)["forecast"]
    found = wild.update_many(np.where(np.isin(STEPS[:600], rows), 999, values))["forecast"]
    np.testing.assert_allclose(found[400:], expected[400:], atol=0.7)
    ahead = [model.forecast(1, level=0.95) for model in (wild, clean)]
    np.testing.assert_allclose(*(it["upper"] - it["lower"] for it in ahead), rtol=0.03)


def test_a_peak_in_the_warm_up_is_restored_when_it_recurs():
    values = NOISE[0] + 500 * (STEPS % 24 == 3)
    assert abs(sw.HoltWinters(seasonality=24).update_many(values)["residual"][28:]).max() < 8


def test_a_lasting_step_is_followed_from_its_second_row():
    values = WAVE + NOISE[0] + 500 * (STEPS >= 2000)
    assert abs(sw.HoltWinters(seasonality=24).update_many(values)["residual"][2002:]).max() < 8


def test_a_spike_in_every_season_is_learnt():
    values = NOISE[0] + 50 * (STEPS % 24 == 3) * (STEPS > 1000)
    assert abs(sw.HoltWinters(seasonality=24).update_many(values)["residual"][-500:]).max() < 8


def test_a_store_with_the_former_default_alpha_goes_on():
    for rows, rates in ((WAVE[:100], {"alpha": 0.3}), (WAVE[100:200], {})):
        stages = {"h": sw.HoltWinters(seasonality=24, **rates).on("x")}
        with sw.Pipeline(stages=stages, store="state") as pipe:
            out = pipe.process({"x": rows})
    np.testing.assert_allclose(out["h_residual"], 0, atol=1e-9)
