"""Forecast intervals and paths, and smoothing whose rates adapt."""

import numpy as np
import pandas as pd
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
