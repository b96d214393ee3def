"""`page_hinkley` and `adwin` against River."""

import numpy as np
import pytest
from river import drift

import stillwell as sw
from support import assert_close

ROWS = 3000


def streams():
    """Shifts, error rates, counts and ramps, in several units."""
    for seed in range(4):
        random = np.random.default_rng(seed)
        level = np.repeat(random.random(10), ROWS // 10)
        noise = random.normal(size=ROWS)
        yield 4 * level + noise
        yield (random.random(ROWS) < level).astype(float)
        yield random.poisson(10 * level).astype(float)
        yield 1e6 + np.linspace(0, 5, ROWS) + random.standard_t(2, ROWS)
        yield (3 * level + noise) * 10.0 ** (-100, -1, 3, 100)[seed]
        yield level


def alarms(detector, values):
    return np.flatnonzero(detector.update_many(values)["alarm"]).tolist()


def river_alarms(detector, values):
    found = []
    for row, x in enumerate(values.tolist()):
        detector.update(x)
        if detector.drift_detected:
            found.append(row)
    return found


@pytest.mark.parametrize(
    ("ours", "theirs", "params"),
    [
        (sw.PageHinkley, drift.PageHinkley, params)
        for params in (
            {},
            {"mode": "up", "threshold": 10},
            {"mode": "down", "threshold": 10, "delta": 0.25},
            {"alpha": 1, "delta": 0, "threshold": 5, "min_instances": 1},
            {"alpha": 0.9, "threshold": 3, "min_instances": 100},
            {"alpha": 0.5, "delta": 2, "threshold": 1, "min_instances": 0},
        )
    ]
    + [
        (sw.Adwin, drift.ADWIN, params)
        for params in (
            {},
            {"clock": 1},
            {"delta": 0.9, "clock": 3, "min_window_length": 1, "grace_period": 0},
            {"delta": 1e-9, "clock": 7, "max_buckets": 2},
            {"max_buckets": 3, "clock": 5},
            {"max_buckets": 40, "min_window_length": 60, "clock": 10},
            {"grace_period": 400, "clock": 100, "min_window_length": 0},
        )
    ],
)
def test_the_alarms_are_rivers(ours, theirs, params):
    total = 0
    for values in streams():
        expected = river_alarms(theirs(**params), values)
        assert alarms(ours(**params), values) == expected
        total += len(expected)
    assert total > 20


@pytest.mark.parametrize("mode", ["up", "down", "both"])
def test_page_hinkley_scores_the_distance_from_the_extreme(mode):
    x = np.random.default_rng(1).normal(size=500)
    deviation = x - x.cumsum() / np.arange(1, 501)
    up, down = (deviation - 0.1).cumsum(), (deviation + 0.1).cumsum()
    rise, fall = up - np.minimum.accumulate(up), np.maximum.accumulate(down) - down
    expected = {"up": rise, "down": fall, "both": np.maximum(rise, fall)}[mode]
    detector = sw.PageHinkley(delta=0.1, alpha=1, threshold=1e9, mode=mode)
    assert_close(detector.update_many(x)["score"], expected)


def test_adwin_scores_the_best_cut_and_holds_it_until_the_next_test():
    x = np.random.default_rng(2).normal(size=200)
    expected = np.zeros(200)
    for n in range(20, 201, 20):
        confidence = np.log(2 * np.log(n) / 0.002)
        shares = []
        for cut in range(5, n - 4):
            m = 1 / (cut - 4) + 1 / (n - cut - 4)
            bound = np.sqrt(2 * m * x[:n].var() * confidence) + 2 / 3 * m * confidence
            shares.append(abs(x[:cut].mean() - x[cut:n].mean()) / bound)
        expected[n - 1 :] = max(shares)
    assert_close(sw.Adwin(clock=20, max_buckets=200).update_many(x)["score"], expected)


def test_adwin_works_with_one_bucket_of_each_size():
    """River cannot run this. The counts are then the binary digits of the width."""
    detector = sw.Adwin(max_buckets=1)
    assert alarms(detector, np.zeros(1001)) == []
    assert [bucket["count"] for bucket in detector.state["buckets"]] == [
        512,
        256,
        128,
        64,
        32,
        8,
        1,
    ]
    assert len(alarms(detector, np.ones(200))) == 1


def test_adwin_forgets_what_leaves_its_window():
    x = np.random.default_rng(3).normal(size=20_000)
    x[0] = 1e100
    detector = sw.Adwin(max_rows=1000)
    assert alarms(detector, x) == []
    state = detector.state
    assert 800 < state["width"] <= 1000
    window = x[-state["width"] :]
    assert_close([state["mean"], state["var"]], [window.mean(), window.var()])
    assert alarms(detector, x[-100:] + 3)


@pytest.mark.parametrize("huge", [1e300, -1.7e308])
@pytest.mark.parametrize("place", [0, 3, 500])
@pytest.mark.parametrize(
    "detector", [sw.Adwin, sw.PageHinkley, lambda: sw.PageHinkley(mode="up", alpha=1)]
)
def test_a_huge_value_does_not_deafen(detector, place, huge):
    x = np.repeat([0.0, 1], 1000) + np.random.default_rng(4).normal(0, 0.1, 2000)
    x[place] = huge
    out = detector().update_many(x)
    assert np.isfinite(out["score"]).all()
    assert out["alarm"][600:1000].sum() == 0
    assert out["alarm"][1000:1100].sum() == 1


@pytest.mark.parametrize("detector", [sw.Adwin, sw.PageHinkley])
def test_constant_and_sparse_series_are_calm(detector):
    rare = np.random.default_rng(5).random(10_000) < 0.1
    for values in (np.full(10_000, 0.1), rare):
        out = detector().update_many(values)
        assert np.isfinite(out["score"]).all()
        assert not out["alarm"].any()


@pytest.mark.parametrize("params", [{"max_rows": 10}, {"max_rows": 99, "min_window_length": 50}])
def test_adwin_refuses_a_window_too_short_to_test(params):
    with pytest.raises(ValueError, match="max_rows must be more than grace_period"):
        sw.Adwin(**params)
