import numpy as np
import pytest
from river import time_series
from statsmodels.tsa.holtwinters import ExponentialSmoothing

import stillwell as sw
from support import SECOND, assert_close, instants

STEPS = np.arange(90)
VALUES = (50 + STEPS) * (1 + 0.2 * np.sin(STEPS * np.pi / 3)) + np.random.default_rng(1).normal(
    size=90
)
TREND = {"beta": 0.2, "initial_trend": 0.5}
ADDITIVE = {"seasonality": 6, "gamma": 0.3, "initial_seasonal": [0, 8, 9, 1, -8, -9]}
MULTIPLICATIVE = ADDITIVE | {"multiplicative": True, "initial_seasonal": [1, 1.2, 1.1, 1, 0.8, 0.9]}
MODES = [
    {"alpha": 0.4, "initial_level": 48} | trend | season
    for trend in ({}, TREND, TREND | {"damping": 0.9})
    for season in ({}, ADDITIVE, MULTIPLICATIVE)
]


def statsmodels_fit(values, mode):
    seasonal = "mul" if "multiplicative" in mode else "add"
    return ExponentialSmoothing(
        values,
        trend="add" if "beta" in mode else None,
        damped_trend="damping" in mode,
        seasonal=seasonal if "gamma" in mode else None,
        seasonal_periods=mode.get("seasonality"),
        initialization_method="known",
        **{name: value for name, value in mode.items() if name.startswith("initial")},
    ).fit(
        smoothing_level=mode["alpha"],
        smoothing_trend=mode.get("beta"),
        smoothing_seasonal=mode.get("gamma"),
        damping_trend=mode.get("damping"),
        optimized=False,
    )


def continued(values, mode, steps):
    """The values, then forecasts fed back in. A whole season ahead, statsmodels' own `forecast`
    leaves out the last row's update of the season."""
    for _ in range(steps):
        values = np.append(values, statsmodels_fit(values, mode).forecast(1))
    return values


@pytest.mark.parametrize("mode", MODES)
def test_matches_statsmodels(mode):
    model, expected = sw.HoltWinters(**mode), statsmodels_fit(VALUES, mode)
    out = model.update_many(VALUES)
    assert_close(out["forecast"], expected.fittedvalues)
    assert (out["residual"] == VALUES - out["forecast"]).all()
    assert_close(model.forecast(5), expected.forecast(5))
    assert_close(model.forecast(13), continued(VALUES, mode, 13)[-13:])

    ahead = sw.HoltWinters(**mode, horizon=4).update_many(VALUES)
    assert_close(ahead["forecast"][40], statsmodels_fit(VALUES[:40], mode).forecast(4)[-1])
    assert (ahead["residual"] == out["residual"]).all()


@pytest.mark.parametrize("mode", MODES)
def test_with_a_step_a_gap_is_as_if_its_forecasts_had_come_true(mode):
    filled = np.append(continued(VALUES[:40], mode, 4), VALUES[44:])
    expected = statsmodels_fit(filled, mode)
    present = (STEPS < 40) | (STEPS >= 44)
    jitter = np.append(0, np.random.default_rng(2).integers(-20, 20, 89))
    times = (1234 + 60 * STEPS + jitter) * SECOND
    model = sw.HoltWinters(**mode, step="1m")
    out = model.update_many(VALUES[present], instants(times[present]))
    assert_close(out["forecast"], expected.fittedvalues[present])
    assert_close(model.forecast("3m"), expected.forecast(3)[-1:])


@pytest.mark.parametrize("settings", [{}, {"beta": 0.2}])
def test_with_no_season_it_starts_as_river_does(settings):
    rivers, expected = time_series.HoltWinters(0.4, **settings), []
    for i, value in enumerate(VALUES.tolist()):
        expected += rivers.forecast(1) if i >= 2 else [np.nan]
        rivers.learn_one(value)
    for unit in 1e-100, 1, 1e100:
        out = sw.HoltWinters(0.4, **settings).update_many(VALUES * unit)
        assert_close(out["forecast"] / unit, expected)


def test_with_two_seasons_it_starts_from_a_least_squares_fit_to_their_differences():
    slope = np.mean(VALUES[6:12] - VALUES[:6]) / 6
    phases = (VALUES[:12] - slope * STEPS[:12]).reshape(2, 6).mean(axis=0)
    start = {"initial_level": phases.mean(), "initial_trend": slope}
    start["initial_seasonal"] = np.roll(phases - phases.mean(), -1)
    settings = {"alpha": 0.4, "beta": 0.2, "gamma": 0.3, "seasonality": 6}
    expected = statsmodels_fit(VALUES[1:], settings | start).fittedvalues
    for unit in 1e-100, 1, 1e100:
        forecast = sw.HoltWinters(**settings).update_many(VALUES * unit)["forecast"] / unit
        assert np.isnan(forecast).tolist() == [True] * 7 + [False] * 83
        assert_close(forecast[12:], expected[11:])


def test_a_gap_in_the_warm_up_is_interpolated():
    model = sw.HoltWinters(seasonality=5, step="1s")
    assert np.isnan(model.forecast("1s")).all()
    model.update_many([9, 1, 7, 15], instants(np.array([0, 0, 3, 5]) * SECOND))
    first_season = np.interp(range(5), [0, 3, 5], [1, 7, 15])
    assert_close([model.forecast(f"{s}s")[0] for s in range(5, 10)], first_season)


@pytest.mark.parametrize(
    ("mode", "wild"), [(MODES[4], 1e300), (MODES[4], np.nan), (MODES[5], np.nan)]
)
def test_a_value_that_cannot_be_learnt_from_keeps_the_phase(mode, wild):
    expected = statsmodels_fit(np.append(continued(VALUES[:40], mode, 1), VALUES[41:]), mode)
    out = sw.HoltWinters(**mode).update_many(np.where(STEPS == 40, wild, VALUES))
    assert_close(out["forecast"], expected.fittedvalues)


@pytest.mark.parametrize("wild", [1e-100, 1e6, 1e100])
@pytest.mark.parametrize("multiplicative", [False, True])
def test_recovers_from_a_wild_value(multiplicative, wild):
    values = np.tile([10.0, 14, 12, 8], 5000)
    values[101] = wild
    model = sw.HoltWinters(beta=0.1, seasonality=4, multiplicative=multiplicative)
    model.update_many(values)
    assert_close(model.forecast(4), [10, 14, 12, 8])


def growth(gamma, alpha, beta, damping, seasonality):
    """The most that an error is multiplied by in a step: the largest eigenvalue of Hyndman's
    discount matrix, less the 1 that stands for trading level against season."""
    size = seasonality + 2
    F, w, g = np.zeros((size, size)), np.zeros(size), np.zeros(size)
    F[:2, :2] = [[1, damping], [0, damping]]
    F[2:, 2:] = np.roll(np.eye(seasonality), 1, axis=0)
    w[[0, 1, -1]] = 1, damping, 1
    g[:3] = alpha, alpha * beta, gamma
    values = np.linalg.eigvals(F - np.outer(g, w))
    return abs(np.delete(values, abs(values - 1).argmin())).max()


@pytest.mark.parametrize("seasonality", [1, 2, 7, 24, 52])
@pytest.mark.parametrize("damping", [1, 0.9])
@pytest.mark.parametrize("beta", [0.01, 0.2, 1])
@pytest.mark.parametrize("alpha", [0.05, 0.3, 1])
def test_the_default_gamma_is_half_of_what_is_stable_or_less(alpha, beta, damping, seasonality):
    settings = {"alpha": alpha, "beta": beta, "damping": damping, "seasonality": seasonality}
    model = sw.HoltWinters(**settings, initial_level=0)
    model.update(1)
    gamma = round(model.state["level"] + model.state["season"][0] - alpha, 12)
    assert 0 <= gamma <= 0.3
    assert growth(gamma, **settings) < 1 + 1e-12
    if gamma < 0.3:
        assert growth(1.98 * gamma, **settings) < 1 + 1e-12
        assert growth(2.02 * gamma + 1e-4, **settings) > 1 + 1e-12


def test_a_fast_trend_with_a_long_season_keeps_its_errors_near_the_noise():
    steps = np.arange(100_000)
    values = 10 * np.sin(steps * np.pi / 12) + np.random.default_rng(3).normal(size=len(steps))
    residuals = sw.HoltWinters(beta=0.2, seasonality=24).update_many(values)["residual"]
    assert residuals[-1000:].std() < 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gamma": 0.1}, "give seasonality too"),
        ({"damping": 0.9}, "give beta too"),
        ({"step": 3}, "step must be a duration"),
        (ADDITIVE, "need initial_level"),
        (MODES[1] | {"seasonality": 4}, "as many numbers as seasonality"),
        (MODES[2] | {"initial_level": -1}, "must be positive"),
    ],
)
def test_parameters_that_do_not_fit_together_are_refused(settings, message):
    with pytest.raises(sw.UsageError, match=message):
        sw.HoltWinters(**settings)
