import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from filterpy.kalman import KalmanFilter
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother as StateSpace

import stillwell as sw
from support import assert_close


def random_model(n, m, seed=1):
    random = np.random.default_rng(seed)

    def covariance(size):
        root = random.normal(size=(size, size))
        return root @ root.T + np.eye(size)

    F = 0.95 * np.linalg.qr(random.normal(size=(n, n)))[0]
    H, x0 = random.normal(size=(m, n)), random.normal(size=n)
    return {"F": F, "H": H, "Q": covariance(n), "R": covariance(m), "x0": x0, "P0": covariance(n)}


def stacked(out, name, count):
    return np.column_stack([out[name]] if count == 1 else [out[f"{name}{i}"] for i in range(count)])


@pytest.mark.parametrize(
    ("n", "m"), [(1, 1), (1, 3), (2, 1), (3, 2), (4, 2), (5, 3), (6, 2), (20, 9)]
)
def test_matches_filterpy(n, m):
    model, random = random_model(n, m), np.random.default_rng(2)
    B, z, u = random.normal(size=(n, 2)), random.normal(size=(60, m)), random.normal(size=(60, 2))
    out = sw.Kalman(**model, B=B).update_many(np.hstack([z, u]))

    peer = KalmanFilter(n, m, 2)
    peer.F, peer.H, peer.Q, peer.R, peer.x, peer.P = model.values()
    for i in range(len(z)):
        peer.predict(u[i], B)
        peer.update(z[i])
        assert_close(stacked(out, "x", n)[i], peer.x)
        assert_close(stacked(out, "var", n)[i], peer.P.diagonal())
        assert_close(stacked(out, "innovation", m)[i], peer.y)
        assert_close([out["nis"][i], out["loglik"][i]], [peer.mahalanobis**2, peer.log_likelihood])


def state_space(z, F, H, Q, R, x0, P0):
    m, n = H.shape
    peer = StateSpace(m, n, design=H, obs_cov=R, transition=F, selection=np.eye(n), state_cov=Q)
    peer.tolerance = 0  # Or it stops updating a covariance that has nearly settled.
    peer.bind(np.ascontiguousarray(z))
    peer.initialize_known(F @ x0, F @ P0 @ F.T + Q)
    return peer


def test_missing_sensors_match_statsmodels():
    model, random = random_model(4, 3), np.random.default_rng(3)
    z = np.where(random.random((200, 3)) < 0.4, np.nan, random.normal(size=(200, 3)))
    out = sw.Kalman(**model).update_many(z)
    present = ~np.isnan(z).all(axis=1)
    assert not present.all()

    expected = state_space(z, **model).filter()
    assert_close(stacked(out, "x", 4), expected.filtered_state.T)
    assert_close(out["loglik"], np.where(present, expected.llf_obs, np.nan))
    assert (np.isnan(stacked(out, "innovation", 3)) == np.isnan(z)).all()


def test_one_missing_sensor_equals_an_update_with_the_other_alone():
    model = random_model(2, 2)
    both = sw.Kalman(**model).update([None, 1.5])
    alone = sw.Kalman(**model | {"H": model["H"][1], "R": model["R"][1, 1]}).update(1.5)
    assert (both[:4], both.nis, both.loglik) == (alone[:4], alone.nis, alone.loglik)


def test_a_vague_start_does_not_cancel():
    assert_close(sw.Kalman(P0=1e17, R=1).update(5)[:2], [5, 1])
    assert_close(sw.Kalman(H=[[1], [1]], P0=1e17, R=1).update([4, 6])[:2], [5, 0.5])


@pytest.mark.parametrize("variance", [1e-8, 1e-4, 1, 1e6])
@pytest.mark.parametrize("level", [101_325, 1.7e9, -3e12])
def test_the_default_start_does_not_bias_a_large_reading(level, variance):
    result = sw.Kalman(Q=variance, R=variance).update(level)
    assert abs(result.x - level) <= 2 * np.spacing(abs(level))
    assert_close(result.var, variance)
    trend = sw.Kalman(F=[[1, 1], [0, 1]], H=[1, 0], Q=variance, R=variance)
    slopes = trend.update_many(level + 2.0 * np.arange(4))["x1"]
    assert np.abs(slopes[1:] - 2).max() <= 4 * np.spacing(abs(level))


@pytest.mark.parametrize("h", [[1, 0], [1, 0.3], [0.7, 0.1]])
def test_the_default_start_puts_no_wild_value_in_a_state_that_is_not_yet_read(h):
    out = sw.Kalman(F=[[1, 0.1], [0, 1]], H=[h, h]).update([4, 6])
    assert_close(np.dot(h, out[:2]), 5)
    assert np.abs(out[:2]).max() < 20


@pytest.mark.parametrize("R", [[1, 4], [[1, 0], [0, 4]]])
def test_several_variances_in_r_alone_are_sensors_of_one_level(R):
    assert_close(sw.Kalman(R=R).update([10, 20])[:2], [12, 0.8])
    assert_close(sw.Kalman(R=R, H=2).update([10, 20])[:2], [6, 0.2])
    assert_close(sw.Kalman(R=R, Q=[1, 1]).update([10, 20])[:4], [10, 20, 1, 4])


def test_a_gated_row_only_steps():
    kalman = sw.Kalman(Q=0.5, R=1, x0=3, P0=1, gate=9)
    result = kalman.update(100)
    assert_close([result.x, result.var, result.nis], [3, 1.5, 97**2 / 2.5])
    assert kalman.update(4).x == pytest.approx(3 + 2 / 3)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"F": np.eye(2), "H": [1, 0, 0]}, "H must be 1 by 2"),
        ({"F": np.eye(2), "Q": [1, 1, 1]}, "Q as a list is a diagonal"),
        ({"Q": -1}, "Q must be symmetric and positive semi-definite"),
        ({"R": [[1, 2], [2, 1]], "H": [[1], [1]]}, "R must be symmetric and positive"),
        ({"P0": [[1, 0.5], [0, 1]]}, "P0 must be symmetric"),
        ({"F": [[1, 2], [3]]}, "F: the rows differ"),
        ({"F": np.nan}, "F must be finite"),
        ({"F": np.eye(65)}, "at most 64 states"),
        ({"Q": [[0, 1], [1, 0]]}, "Q must be symmetric and positive"),
        ({"lag": -1}, r"lag must be .*\[0, 1000\]"),
    ],
)
def test_a_wrong_model_is_named(params, message):
    with pytest.raises(sw.UsageError, match=message):
        sw.Kalman(**params)


@pytest.mark.parametrize("first", [101_325, -999])
def test_the_gate_does_not_lock_the_filter_out(first):
    out = sw.Kalman(Q=0.01, gate=9).update_many([first] + [101_325] * 500)
    assert out["x"][0] == pytest.approx(first)
    assert out["x"][-1] == pytest.approx(101_325)


def assert_smooths_as_statsmodels(model, z, lag, atol):
    n = len(model["x0"])
    out = sw.Kalman(**model, lag=lag).update_many(z, final=True)
    present = ~np.isnan(z).all(axis=1)
    x, var = stacked(out, "x", n), stacked(out, "var", n)
    for t in range(len(z)):
        expected = state_space(z[: t + lag + 1], **model).smooth()
        assert_close(x[t], expected.smoothed_state[:, t], atol)
        assert_close(var[t], expected.smoothed_state_cov[:, :, t].diagonal(), atol)
        assert_close(out["loglik"][t], expected.llf_obs[t] if present[t] else np.nan)


@pytest.mark.parametrize(("n", "m", "lag"), [(1, 1, 1), (2, 1, 3), (4, 3, 7), (9, 2, 50)])
def test_a_lag_equals_a_smoother_on_the_rows_so_far(n, m, lag):
    random = np.random.default_rng(4)
    z = np.where(random.random((40, m)) < 0.3, np.nan, random.normal(size=(40, m)))
    assert_smooths_as_statsmodels(random_model(n, m), z, lag, atol=0)


@pytest.mark.parametrize("seed", range(4))
def test_a_lag_needs_no_inverse_of_the_predicted_covariance(seed):
    # Noise and doubt reach only two of the four directions.
    random = np.random.default_rng(seed)
    turn = np.linalg.qr(random.normal(size=(4, 4)))[0]
    F, Q, P0 = (turn * d @ turn.T for d in ([0.9, 0.5, 1, 0], [1, 0, 0, 0], [1, 2, 0, 0]))
    model = random_model(4, 2, seed) | {"F": F, "Q": Q, "P0": P0}
    assert_smooths_as_statsmodels(model, random.normal(size=(25, 2)), 4, atol=1e-12)


def test_a_lag_follows_the_controls():
    random = np.random.default_rng(5)
    z, u = random.normal(size=(2, 30))
    pushed = sw.Kalman(B=2, lag=4).update_many(np.column_stack([z + 2 * u.cumsum(), u]), final=True)
    assert_close(pushed["x"], sw.Kalman(lag=4).update_many(z, final=True)["x"] + 2 * u.cumsum())


def test_results_wait_for_the_lag_and_a_flush_keeps_the_filter():
    kalman = sw.Kalman(Q=0, P0=1e17, lag=2)
    assert kalman.update(1) == kalman.update(2) == []
    assert_close([row.x for row in kalman.update(6) + kalman.flush()], [3, 3, 3])
    assert_close(kalman.forecast(1)["x"], [3])
    assert_close(kalman.update_many([51], final=True)["x"], [15])


def test_rows_after_a_flush_are_smoothed_as_if_there_had_been_none():
    model, z = random_model(3, 2), np.random.default_rng(8).normal(size=(12, 2))
    kalman = sw.Kalman(**model, lag=6)
    kalman.update_many(z[:7], final=True)
    expected = state_space(z, **model).smooth().smoothed_state.T
    assert_close(stacked(kalman.update_many(z[7:], final=True), "x", 3), expected[7:])


@pytest.mark.parametrize("lag", [0, 3])
def test_a_forecast_equals_predictions_without_updates(lag):
    model, z = random_model(3, 2), np.random.default_rng(6).normal(size=(10, 2))
    kalman = sw.Kalman(**model, lag=lag)
    kalman.update_many(z)
    ahead = kalman.forecast(4)
    expected = state_space(np.vstack([z, np.full((4, 2), np.nan)]), **model).filter()
    assert_close(stacked(ahead, "x", 3), expected.filtered_state.T[10:])
    assert_close(stacked(ahead, "var", 3), expected.filtered_state_cov.diagonal()[10:])
    assert_close(stacked(ahead, "z", 2), expected.forecasts.T[10:])
    assert_close(stacked(ahead, "z_var", 2), expected.forecasts_error_cov.diagonal()[10:])
    assert_close(kalman.state["P"], expected.filtered_state_cov[:, :, 9].ravel())


@pytest.mark.parametrize("h", [[1, 0, 0], [1, 0.3, -0.7]])
@pytest.mark.parametrize("vague", [1e4, 1e9, 1e17])
def test_a_vague_start_costs_no_digits_with_several_states(h, vague):
    F, zs = [[1, 0.1, 0.005], [0, 1, 0.1], [0, 0, 1]], [3, 1, 4, 1, 5, 9, 2, 6]
    model = {"F": F, "H": h, "Q": 0.25, "P0": vague}
    out = sw.Kalman(**model).update_many(zs)
    first = sw.Kalman(**model, lag=len(zs)).update_many(zs, final=True)

    # In fractions, with a copy of the first row's state as three more states.
    exact = np.vectorize(Fraction, otypes=[object])
    step, noise = np.eye(6), np.diag([0.25] * 3 + [0] * 3)
    step[:3, :3] = F
    step, noise, h = exact(step), exact(noise), exact(np.array([*h, 0, 0, 0], float))
    x, P = exact(np.zeros(6)), exact(vague * np.eye(6))
    for t, z in enumerate(zs):
        x, P = step @ x, step @ P @ step.T + noise
        P = np.tile(P[:3, :3], (2, 2)) if t == 0 else P
        gain = P @ h / (h @ P @ h + 1)
        x, P = x + gain * (z - h @ x), P - np.outer(gain, h @ P)
        assert_close(stacked(out, "x", 3)[t], x[:3])
        assert_close(stacked(out, "var", 3)[t], P.diagonal()[:3])
    assert_close(stacked(first, "x", 3)[0], x[3:])
    assert_close(stacked(first, "var", 3)[0], P.diagonal()[3:])


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_unit_does_not_matter(unit):
    model, z = random_model(3, 2), np.random.default_rng(7).normal(size=(30, 2))
    scaled = {name: model[name] * unit**2 for name in ("Q", "R", "P0")} | {"x0": model["x0"] * unit}
    found = sw.Kalman(**model | scaled, lag=2).update_many(z * unit)
    expected = sw.Kalman(**model, lag=2).update_many(z)
    assert_close(found["x1"] / unit, expected["x1"])
    assert_close(found["var1"] / unit**2, expected["var1"])


@pytest.mark.parametrize("lag", [0, 2])
@pytest.mark.parametrize(("huge", "rows"), [(1e300, 1), (1.7e308, 30)])
def test_huge_readings_do_not_spoil_the_filter(lag, huge, rows):
    kalman = sw.Kalman(F=[[1, 1], [0, 1]], H=[1, 0], lag=lag)
    out = kalman.update_many([5] * 5 + [huge] * rows + [5] * (1000 if rows > 1 else 1), final=True)
    assert out["x0"][-1] == pytest.approx(5)


@pytest.mark.parametrize(
    ("UD", "P"), [([1, 5, 2], [51, 10, 10, 2]), ([1, 5, -2], None), ([1], None)]
)
def test_an_edited_covariance_is_positive_semi_definite_or_refused(UD, P):
    stages = {"k": sw.Kalman(F=np.eye(2), H=[1, 0]).on("x")}
    with sw.Pipeline(key="id", stages=stages, store="old") as pipe:
        pipe.process({"id": ["a"], "x": [1.0]})
    sw.export_state("old", "state.jsonl")
    lines = [json.loads(line) for line in Path("state.jsonl").read_text().splitlines()]
    for line in lines:
        del line["check"]
        if "key" in line:
            line["states"]["k"]["UD"] = UD
    Path("state.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))

    def loaded():
        sw.import_state("new", "state.jsonl")
        with sw.Pipeline(key="id", stages=stages, store="new") as pipe:
            return pipe.state("a")["k"]["P"]

    if P:
        assert loaded() == P
    else:
        with pytest.raises(sw.Error, match="no negative variance in D"):
            loaded()
