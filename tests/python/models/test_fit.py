"""Maximum-likelihood parameters, against statsmodels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.datasets import nile
from statsmodels.tsa.holtwinters import ExponentialSmoothing
from statsmodels.tsa.statespace.structural import UnobservedComponents

import stillwell as sw
from support import stillwell

NILE = nile.load().data["volume"].to_numpy()
pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels")


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_the_nile_has_durbin_and_koopmans_variances(unit):
    model = sw.Kalman.fit(NILE * unit)
    assert type(model) is sw.Kalman
    assert model.params["Q"] / unit**2 == pytest.approx(1469.1, rel=1e-3)
    assert model.params["R"] / unit**2 == pytest.approx(15099, rel=1e-3)


def test_a_local_trend_with_gaps_is_as_likely_as_statsmodels():
    noise = np.random.default_rng(1).normal(size=(3, 400))
    values = (0.1 * noise[0].cumsum() + noise[1]).cumsum() + 2 * noise[2]
    values[50:400:7] = np.nan
    peer = UnobservedComponents(values, "lltrend", use_exact_diffuse=True)
    params = sw.Kalman.fit(values, F=[[1, 1], [0, 1]], H=[1, 0]).params
    assert peer.loglike([params["R"], *params["Q"]]) > peer.fit(disp=False).llf - 1e-3


def test_a_given_variance_is_kept():
    params = sw.Kalman.fit(NILE, R=15099, gate=9).params
    assert (params["R"], params["gate"]) == (15099, 9)
    assert params["Q"] == pytest.approx(1469.1, rel=1e-3)


def test_kinematic_recovers_its_noise_over_irregular_time():
    random = np.random.default_rng(2)
    gaps, state, positions = random.integers(1, 60, 3000), np.zeros(2), []
    for dt in gaps:
        root = np.linalg.cholesky(0.01 * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]]))
        state = [[1, dt], [0, 1]] @ state + root @ random.normal(size=2)
        positions.append(state[0] + random.normal(0, 10))
    params = sw.Kinematic.fit(positions, gaps.cumsum(), time_unit="s").params
    assert (params["Q"], params["R"]) == pytest.approx((0.01, 100), rel=0.15)


@pytest.mark.parametrize("trend", [False, True])
@pytest.mark.parametrize("seasonal", ["add", "mul"])
def test_holt_winters_is_as_likely_as_statsmodels(trend, seasonal):
    steps, noise = np.arange(240), np.random.default_rng(3).normal(size=(2, 240))
    values = (100 + steps / 2 + noise[0].cumsum()) * (1 + np.sin(steps * np.pi / 3) / 9) + noise[1]
    peer = ExponentialSmoothing(
        values, trend="add" if trend else None, seasonal=seasonal, seasonal_periods=6
    ).fit()
    model = sw.HoltWinters.fit(values, seasonality=6, trend=trend, multiplicative=seasonal == "mul")
    assert np.sum(model.update_many(values)["residual"] ** 2) < peer.sse * (1 + 1e-4)


def daily_walk(seed, rows=1200):
    """A random walk with steps of 1, so that no forecast's error is less, and a daily wave."""
    walk = np.random.default_rng(seed).normal(size=rows).cumsum()
    return 50 + walk + 8 * np.sin(np.arange(rows) * np.pi / 12)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_a_season_on_a_random_walk_is_as_likely_as_statsmodels():
    values = daily_walk(1)
    peer = ExponentialSmoothing(values, seasonal="add", seasonal_periods=24).fit()
    model = sw.HoltWinters.fit(values, seasonality=24)
    assert np.isnan(model.forecast(3)).all()
    assert np.sum(model.update_many(values)["residual"] ** 2) < peer.sse * (1 + 1e-4)
    np.testing.assert_allclose(model.forecast(23), peer.forecast(23), atol=0.05)


@pytest.mark.parametrize("offset", [1000, 0], ids=["other level", "same level"])
@pytest.mark.parametrize("phase", [0, 6, 12])
def test_a_fitted_initial_state_gives_way_on_another_stream(offset, phase):
    history, other = daily_walk(1), daily_walk(2)[phase:]
    other += history[0] - other[0] + offset
    residuals = sw.HoltWinters.fit(history, seasonality=24).update_many(other)["residual"]
    assert np.nanmax(abs(residuals)) < 10
    assert np.isfinite(residuals[24:]).all()
    assert rms(residuals[500:]) < 1.08


@pytest.mark.parametrize("rows", [[0], [5], [600], [600, 601]])
def test_wild_readings_spoil_neither_a_fit_nor_its_forecasts(rows):
    values = daily_walk(3)
    wild = values.copy()
    wild[rows] = 999
    for history in (values, wild):
        forecasts = sw.HoltWinters.fit(history, seasonality=24).update_many(wild)["forecast"]
        assert rms((forecasts - values)[603:]) < 1.08


@pytest.mark.parametrize("rows", [[50], list(range(10, 100, 15))])
def test_a_filter_is_fitted_without_the_readings_that_its_gate_rejects(rows):
    wild, absent = (np.where(np.isin(np.arange(100), rows), x, NILE) for x in (99_999, np.nan))
    peer = UnobservedComponents(absent, "llevel", use_exact_diffuse=True)
    params = sw.Kalman.fit(wild, gate=25).params
    assert peer.loglike([params["R"], params["Q"]]) > peer.fit(disp=False).llf - 1e-3


def test_a_fitted_filter_ignores_a_wild_reading():
    model = sw.Kalman.fit(NILE)
    level = model.update_many(NILE)["x"][-1]
    assert model.update(99_999).x == level


@pytest.mark.parametrize(
    ("kind", "model"), [("llevel", {}), ("lltrend", {"F": [[1, 1], [0, 1]], "H": [1, 0]})]
)
def test_the_diffuse_rows_add_nothing_to_the_log_likelihood(kind, model):
    Q = [1469.1, 3.0] if model else [1469.1]
    peer = UnobservedComponents(NILE, kind, use_exact_diffuse=True).loglikeobs([15099, *Q])
    found = sw.Kalman(Q=Q, R=15099, **model).update_many(NILE)["loglik"]
    np.testing.assert_allclose(found, [0] * len(Q) + list(peer[len(Q) :]), rtol=1e-7)


def test_an_operator_is_fitted_with_its_own_structure():
    values, times = daily_walk(4, 200), {"time": np.arange(200), "time_unit": "s"}
    model = sw.HoltWinters(seasonality=24, beta=0.5)
    assert model.fit(values) is model
    assert model.params == sw.HoltWinters.fit(values, seasonality=24, trend=True).params
    assert model.fit(values, seasonality=12).params["seasonality"] == 12
    trend = {"F": [[1, 1], [0, 1]], "H": [1, 0]}
    assert sw.Kalman(**trend).fit(values).params == sw.Kalman.fit(values, **trend).params
    assert sw.Kinematic(order=2).fit(values, **times).params["order"] == 2


@pytest.mark.parametrize("keys", ["a", "ab"])
def test_the_command_fits_a_season_that_suits_every_key(keys):
    parts = [{"k": key, "x": 100 * i + daily_walk(i)[7 * i :]} for i, key in enumerate("abc")]
    rows = pd.concat(map(pd.DataFrame, parts))
    rows[rows["k"].isin(list(keys))].to_csv("in.csv")
    fit = ["fit", "in.csv", "--key", "k", "--stage", "h=holt_winters(x, seasonality=24)"]
    out = sw.Pipeline.from_job(stillwell(*fit, "--format", "toml").stdout).process(rows)
    assert all(rms(it[500:]) < 1.08 for _, it in out.groupby("k")["h_residual"])


def test_the_command_fits_a_daily_season_in_local_time():
    times = pd.date_range("2026-03-19", periods=480, freq="h", tz="Europe/Paris")
    rows = pd.DataFrame({"t": times, "x": np.where((times.hour >= 8) & (times.hour < 18), 9.0, 1)})
    rows["x"] += np.random.default_rng(5).normal(0, 0.1, len(rows))
    rows.to_csv("in.csv")
    flags = ["--time", "t", "--timezone", "Europe/Paris", "--format", "toml"]
    job = stillwell(
        "fit", "in.csv", *flags, "--stage", "h=holt_winters(x, seasonality=24, step=1h)"
    )
    assert rms(sw.Pipeline.from_job(job.stdout).process(rows)["h_residual"].to_numpy()) < 0.105


def test_the_command_fits_to_the_rows_before_a_key_expires_too():
    rows = [f"{i + 1000 * (i >= 100)},{x}\n" for i, x in enumerate([*NILE, 1, 2])]
    Path("in.csv").write_text("".join(["t,x\n", *rows]))
    flags = ["--time", "t", "--time-unit", "s", "--ttl", "1m", "--format", "toml"]
    pipe = sw.Pipeline.from_job(stillwell("fit", "in.csv", *flags, "--stage", "a=kalman(x)").stdout)
    pipe.run("in.csv", "out.csv")
    assert pipe.model("a").params["R"] == pytest.approx(15099, rel=0.05)


@pytest.mark.parametrize(
    ("flag", "message"), [(["--where", "x > 0"], "`when`"), (["--columns", "x"], "no effect")]
)
def test_the_command_refuses_a_flag_with_no_effect(flag, message):
    assert message in stillwell("fit", *flag, "--stage", "a=kalman(x)", status=2).stderr


def test_the_command_fits_only_to_the_rows_that_when_takes():
    Path("in.csv").write_text("".join(["x\n", *(f"{x}\n-1\n" for x in NILE)]))
    assert "Q=1469." in stillwell("fit", "in.csv", "--stage", 'a=kalman(x, when="x > 0")').stdout


def test_the_command_prints_a_stage_that_runs():
    rows = [f"{key},{x}\n" for x in NILE for key in "ab"]
    Path("nile.csv").write_text("".join(["k,flow rate\n", *rows]))
    source = ["-i", "nile.csv", "--key", "k"]
    fit = ["fit", *source, "--stage", "level=kalman(flow rate)"]
    assert "level_x" in stillwell("run", *source, "--stage", stillwell(*fit).stdout.strip()).stdout
    pipe = sw.Pipeline.from_job(stillwell(*fit, "--format", "toml").stdout)
    pipe.run("nile.csv", "out.csv")
    assert pipe.model("level", "a").params["Q"] == pytest.approx(1469.1, rel=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sw.Kalman.fit([1, np.nan]), "at least 3 readings"),
        (lambda: sw.Kalman.fit([1] * 9), "never changes"),
        (lambda: sw.Kalman.fit(NILE, Q=1, R=1), "nothing to fit"),
        (lambda: sw.Kinematic.fit(NILE), "each row's time"),
        (lambda: sw.HoltWinters.fit(NILE, seasonality=60), "at least 120 readings"),
        (lambda: sw.HoltWinters.fit(NILE, trend="add"), "true or false"),
        (lambda: sw.HoltWinters.fit(-NILE, seasonality=4, multiplicative=True), "negative"),
    ],
)
def test_a_fit_that_cannot_be_made_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
