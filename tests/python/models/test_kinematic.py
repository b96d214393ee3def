import numpy as np
import pytest
from filterpy.common import Q_continuous_white_noise, kinematic_state_transition
from filterpy.kalman import predict, rts_smoother, update

import stillwell as sw
from support import SECOND, assert_close, instants

NAMES = ["position", "velocity", "acceleration"]


def estimates(out, order):
    names = NAMES[: order + 1]
    return np.column_stack([out[name] for name in names + [f"{name}_var" for name in names]])


def motion(order, dt, Q):
    return kinematic_state_transition(order, dt), Q_continuous_white_noise(order + 1, dt, Q)


def sensors_at_their_own_rates(order):
    random = np.random.default_rng(order)
    measures = [0, 0, 1, 2][: order + 2]
    model = {"order": order, "Q": 0.7, "R": [4, 0.5, 1, 2][: order + 2], "measures": measures}
    model |= {"x0": [1, 2, 3][: order + 1], "P0": 50}
    z = random.normal(size=(50, len(measures)))
    z[random.random(z.shape) < 0.5] = np.nan
    z = z[~np.isnan(z).all(axis=1)]
    return model, z, random.choice([0, 10, 250, 1000, 7000], len(z)).cumsum() * 10**6


def filterpy_rows(z, times, order, Q, R, measures, x0, P0):
    """For each row: the estimate, its covariance, and the step that led to it."""
    x, P = np.array(x0, float), P0 * np.eye(order + 1)
    for row, dt in zip(z, np.diff(times, prepend=times[0]) / SECOND, strict=True):
        step, present = motion(order, dt, Q), ~np.isnan(row)
        H = np.eye(order + 1)[measures][present]
        x, P = update(*predict(x, P, *step), row[present], np.diag(np.array(R)[present]), H)
        yield x, P, *step


@pytest.mark.parametrize("order", [1, 2])
def test_matches_filterpy(order):
    model, z, times = sensors_at_their_own_rates(order)
    kinematic = sw.Kinematic(**model)
    out = kinematic.update_many(z, instants(times))
    rows = list(filterpy_rows(z, times, **model))
    assert_close(estimates(out, order), [[*x, *P.diagonal()] for x, P, *_ in rows])
    assert (np.isnan(out["innovation1"]) == np.isnan(z[:, 1])).all()

    x, P = predict(*rows[-1][:2], *motion(order, 2.5, model["Q"]))
    assert_close(estimates(kinematic.forecast("2.5s"), order), [[*x, *P.diagonal()]])


@pytest.mark.parametrize("order", [1, 2])
def test_a_lag_equals_filterpys_smoother_on_the_rows_so_far(order):
    model, z, times = sensors_at_their_own_rates(order)
    found = estimates(
        sw.Kinematic(**model, lag=4).update_many(z, instants(times), final=True), order
    )
    xs, Ps, Fs, Qs = map(np.array, zip(*filterpy_rows(z, times, **model), strict=True))
    for t in range(len(z)):
        # This function takes the step that leaves each row.
        rows = slice(t, t + 5)
        x, P, *_ = rts_smoother(
            xs[rows], Ps[rows], np.roll(Fs, -1, 0)[rows], np.roll(Qs, -1, 0)[rows]
        )
        assert_close(found[t], [*x[0], *P[0].diagonal()])


@pytest.mark.parametrize("order", [1, 2])
def test_two_predictions_of_a_second_equal_one_of_two(order):
    once, twice = (sw.Kinematic(order, x0=1, P0=3, gate=9) for _ in range(2))
    once.update(2, 0.0)
    twice.update(2, 0.0)
    assert twice.update(1e6, 1.0).nis > 9  # An outlier only predicts.
    assert_close(estimates(twice.forecast("1s"), order), estimates(once.forecast("2s"), order))
    assert_close(twice.update(5, 2.0), once.update(5, 2.0))


@pytest.mark.parametrize("step", [1e-3, 1, 86_400])
def test_without_p0_the_readings_alone_decide(step):
    rows = np.arange(12)
    z = 1e6 + 3 * rows + 0.5 * rows**2 + np.random.default_rng(3).normal(size=12)
    out = sw.Kinematic(2, Q=0).update_many(z, instants(rows * round(step * SECOND)))
    for t in range(3, 12):
        fit, cov = np.polyfit(rows[: t + 1] - t, z[: t + 1] - 1e6, 2, cov="unscaled")
        scale = np.array([1, 1 / step, 2 / step**2])
        expected = [*(fit[::-1] * scale + [1e6, 0, 0]), *(cov.diagonal()[::-1] * scale**2)]
        assert_close(estimates(out, 2)[t], expected)


def test_a_number_stands_for_every_sensor():
    assert_close(sw.Kinematic(R=[1, 3]).update([4, 8], 0.0).position, 5)
    assert_close(sw.Kinematic(measures=[0, 1]).update([4, 8], 0.0)[:6], [4, 8, 0, 1, 1, 0])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"order": 3}, r"order must be .*\[1, 2\]"),
        ({"measures": [0, 2]}, "needs order=2"),
        ({"measures": [0, 0.5]}, "measures must be"),
        ({"measures": [0, 1], "R": [1, 1, 1]}, "kinematic: R as a list .* 2 numbers"),
        ({"R": -1}, "kinematic: R must be symmetric and positive"),
        ({"x0": [1, 2, 3]}, "x0 must be 2 by 1"),
    ],
)
def test_a_wrong_model_is_named(params, message):
    with pytest.raises(sw.UsageError, match=message):
        sw.Kinematic(**params)


def test_a_flush_keeps_the_filter():
    times = instants(np.arange(6) * SECOND)
    kinematic = sw.Kinematic(lag=3)
    kinematic.update_many([10, 12, 14, 16, 18], times[:5], final=True)
    assert_close(kinematic.forecast("3s")["position"], [24])
    assert_close(kinematic.update_many([20], times[5:], final=True)["velocity"], [2])
