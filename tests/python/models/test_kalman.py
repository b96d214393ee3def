import numpy as np
import pytest
from filterpy.kalman import KalmanFilter
from statsmodels.tsa.statespace.kalman_filter import KalmanFilter as StateSpace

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


def test_missing_sensors_match_statsmodels():
    model, random = random_model(4, 3), np.random.default_rng(3)
    z = np.where(random.random((200, 3)) < 0.4, np.nan, random.normal(size=(200, 3)))
    out = sw.Kalman(**model).update_many(z)
    present = ~np.isnan(z).all(axis=1)

    F, H, Q, R, x0, P0 = model.values()
    peer = StateSpace(3, 4, design=H, obs_cov=R, transition=F, selection=np.eye(4), state_cov=Q)
    peer.bind(z[present])
    peer.initialize_known(F @ x0, F @ P0 @ F.T + Q)
    expected = peer.filter()
    assert_close(stacked(out, "x", 4)[present], expected.filtered_state.T)
    assert_close(out["loglik"][present], expected.llf_obs)
    assert np.isnan(stacked(out, "x", 4)[~present]).all()
    assert (np.isnan(stacked(out, "innovation", 3)) == np.isnan(z)).all()


def test_one_missing_sensor_equals_an_update_with_the_other_alone():
    model = random_model(2, 2)
    both = sw.Kalman(**model).update([None, 1.5])
    alone = sw.Kalman(**model | {"H": model["H"][1], "R": model["R"][1, 1]}).update(1.5)
    assert (both[:4], both.nis, both.loglik) == (alone[:4], alone.nis, alone.loglik)


def test_a_vague_start_does_not_cancel():
    assert_close(sw.Kalman(P0=1e17, R=1).update(5)[:2], [5, 1])
    assert_close(sw.Kalman(H=[[1], [1]], P0=1e17, R=1).update([4, 6])[:2], [5, 0.5])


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
