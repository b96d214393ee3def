"""Maximum-likelihood parameters, against statsmodels."""

from pathlib import Path

import numpy as np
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
    model = sw.HoltWinters.fit(
        values, seasonality=6, trend=trend, multiplicative=seasonal == "mul", initial=True
    )
    assert np.sum(model.update_many(values)["residual"] ** 2) < peer.sse * (1 + 1e-4)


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
    ],
)
def test_a_fit_that_cannot_be_made_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
