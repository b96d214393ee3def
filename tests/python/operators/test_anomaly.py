"""`anomaly` against a plain statement of its method, on hard cases, and on NAB."""

import math
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import nab
import stillwell as sw
from support import assert_close, data_file


def alarms(values, **params):
    return np.flatnonzero(sw.Anomaly(**params).update_many(values)["alarm"]).tolist()


def noise(seed, rows):
    return np.random.default_rng(seed).normal(size=rows)


def three_levels(seed, levels=(0, 5, 2)):
    return np.repeat(levels, 1000) + noise(seed, 3000)


def rough(seed, rows):
    """A cycle with noise, ties, shifts, spikes and a few wild values."""
    random = np.random.default_rng(seed)
    x = 3 * np.sin(np.arange(rows) / 30) + random.normal(size=rows)
    x += np.cumsum((random.random(rows) < 0.003) * random.normal(0, 8, rows))
    x += (random.random(rows) < 0.01) * random.normal(0, 15, rows)
    x[random.integers(rows, size=3)] *= 1e4
    return np.where(random.random(rows) < 0.3, x.round(), x)


def views(x):
    level = np.r_[np.full(7, np.nan), np.median(sliding_window_view(x, 8), axis=1)]
    pair = (level + np.roll(level, 8)) / 2
    return x, x - np.roll(x, 1), level, pair - np.roll(pair, 16)


def departure(view, row, memory, pointwise):
    """A row's distance from its nearest precedent in one view, and the view's range."""
    done = row // 16
    blocks = view[16 * max(0, done - (memory // 16 - 1)) : 16 * done].reshape(-1, 16)[2:]
    known, x = blocks[:-3], view[row]
    lows, highs = known.min(axis=1), known.max(axis=1)
    wild = min(2, (len(known) - 1) // 2)
    tame = np.sort(highs)[-1 - wild] - np.sort(lows)[wild]
    gaps = np.abs(x - np.clip(x, lows, highs))
    if pointwise:
        inside = gaps == 0
        gaps = np.abs(known - x).min(axis=1)
        gaps[inside & (gaps <= tame / 256)] = 0
    return gaps.min(), tame if np.ptp(blocks) > 16 * tame else np.ptp(blocks)


def direct_scores(x, threshold, memory=4096, cooldown=64, warmup=100):
    all_views = views(x)
    scores, novelty = np.zeros(len(x)), np.zeros(len(x))
    usual, last_high, event = 0, -math.inf, 0
    for row in range(96, len(x)):
        distances, ranges = np.transpose([departure(v, row, memory, v is x) for v in all_views])
        share = distances / ranges @ [1, 1, 0.5, 0.5]
        novelty[row] = share / (share + 1)
        if row >= warmup:
            scores[row] = score = share / (share + 0.05 * (1 + 10 * usual))
            in_event = row - last_high <= cooldown
            if score > threshold and (not in_event or distances.max() > 5 * event):
                event = distances.max()
            elif in_event:
                scores[row] *= threshold
            if score > threshold:
                last_high = row
        if row % 16 == 15:
            blocks = min((row + 1) // 16, memory // 16 - 1)
            usual += (novelty[row - 15 : row + 1].max() - usual) / blocks
    return scores


@pytest.mark.parametrize(
    ("rows", "params"),
    [
        (5000, {"threshold": 0.5}),
        (3000, {"memory": 128, "threshold": 0.2, "cooldown": 5, "warmup": 0}),
        (1500, {"memory": 500, "threshold": 0.7, "cooldown": 0, "warmup": 300}),
    ],
)
def test_scores_are_those_of_the_method(rows, params):
    x = rough(rows + len(params), rows)
    expected = direct_scores(x, **params)
    out = sw.Anomaly(**params).update_many(x)
    assert_close(out["score"], expected, atol=1e-12)
    assert np.array_equal(out["alarm"], expected > params["threshold"])
    assert out["alarm"].sum() >= 5


@pytest.mark.parametrize("levels", [(0, 5, 2), (0, 5, 0), (0, 3, 6), (10, 30, 20)])
@pytest.mark.parametrize("seed", range(5))
def test_three_levels_give_two_alarms(levels, seed):
    assert [row // 50 for row in alarms(three_levels(seed, levels))] == [20, 40]


@pytest.mark.parametrize("x", [rough(1, 6000), rough(2, 6000).round(), three_levels(1)])
def test_the_unit_does_not_matter(x):
    expected = alarms(x)
    assert expected
    for same in (x * 10, x + 1e6, -x, x * 1e-100, x * 1e100):
        assert alarms(same) == expected


def test_constant_and_sparse_series_are_calm():
    random = np.random.default_rng(1)
    rare = random.random(10_000) < 0.1
    for values, most in (
        (np.full(10_000, 0.1), 0),
        (np.zeros(10_000), 0),
        (rare, 3),
        (rare * random.exponential(5, 10_000), 10),
    ):
        out = sw.Anomaly().update_many(values)
        assert ((out["score"] >= 0) & (out["score"] <= 1)).all()
        assert out["alarm"].sum() <= most


def test_a_step_between_constants_is_found_unless_it_is_rounding():
    assert alarms(np.repeat([1.0, 2.0], 1000)) == [1000]
    assert alarms(np.repeat([0.3, 0.1 + 0.2], 1000)) == []


@pytest.mark.parametrize(("row", "size"), [(300, 15), (1000, 10), (3000, 8)])
def test_a_spike_in_gaussian_noise_is_found(row, size):
    found = [row in alarms(np.r_[noise(seed, row), size]) for seed in range(100)]
    assert sum(found) >= 90


@pytest.mark.parametrize("params", [{}, {"false_alarm_rate": 0.01}])
def test_scores_do_not_depend_on_the_rate_of_false_alarms(params):
    x = rough(3, 3000)
    assert_close(sw.Anomaly(**params).update_many(x)["score"], direct_scores(x, 0.5), atol=1e-12)


def test_a_much_larger_event_alarms_within_the_cooldown():
    x = noise(1, 2000)
    x[[1500, 1510, 1520]] = 20, 30, 500
    assert alarms(x) == [1500, 1520]
    assert {1500, 1510, 1520} & set(alarms(x, threshold=0.5)) == {1500, 1520}


def test_many_faults_do_not_raise_the_cut_above_them():
    x = noise(2, 100_000)
    x[5000::5000] = 30
    assert set(range(5000, 100_000, 5000)) <= set(alarms(x))


def test_a_huge_value_after_negative_zeros_scores_about_1():
    out = sw.Anomaly().update_many(np.append(np.tile([0.0, -0.0], 100), 1e300))
    assert out["alarm"][-1]
    assert out["score"][-1] == pytest.approx(1)


@pytest.mark.parametrize("params", [{}, {"threshold": 0.5}])
def test_a_wild_temperature_always_alarms(params):
    weather = pd.read_csv(data_file("weather.csv")).dropna(subset="temp")
    random = np.random.default_rng(5)
    for _, station in weather.groupby("origin"):
        for row in random.integers(100, len(station), 30):
            assert alarms(np.append(station["temp"][:row], 9999), **params)[-1] == row


@pytest.mark.parametrize("wild", [1e12, 1e300, -np.finfo(float).max])
def test_wild_values_do_not_deafen(wild):
    x = three_levels(2)
    x[[20, 500]] = wild, -wild
    assert [row // 50 for row in alarms(x)] == [10, 20, 40]


def test_a_jump_within_a_cycle_is_found():
    x = 10 * np.sin(np.arange(4000) * 2 * np.pi / 288) + noise(4, 4000) / 4
    x[10 * 288] += 7
    assert [row for row in alarms(x) if row > 288] == [10 * 288]


def test_a_new_level_is_found_far_below_earlier_spikes():
    x = noise(9, 3000)
    x[2100:] += 5
    x[50::200] = 200
    assert [row // 50 for row in alarms(x) if row > 1000] == [42]


@pytest.mark.parametrize("period", [250, 256])
def test_a_spike_that_recurs_alarms_once(period):
    x = noise(5, 20_000)
    x[period::period] = 50
    assert [row for row in alarms(x) if row % period < 50] == [period]


def test_a_spike_is_news_again_once_it_is_forgotten():
    x = noise(6, 3000)
    x[[500, 2500]] = 50
    assert alarms(x) == [500]
    assert alarms(x, memory=1000) == [500, 2500]


def test_a_full_memory_is_bounded_and_resumes():
    x = rough(7, 9000)
    first = sw.Anomaly()
    first.update_many(x[:6007])
    saved = pickle.dumps(first)
    assert len(saved) < 34_000
    resumed, unbroken = pickle.loads(saved).update_many(x[6007:]), sw.Anomaly().update_many(x)
    for name in ("score", "alarm"):
        assert np.array_equal(resumed[name], unbroken[name][6007:])


def test_the_state_shows_range_and_noise():
    x = 3 * noise(8, 1600)
    detector = sw.Anomaly()
    detector.update_many(x)
    assert detector.state["range"] == np.ptp(x[32:])
    assert detector.state["noise"] == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize(
    ("name", "value"),
    [("threshold", 1), ("memory", 127), ("cooldown", -1), ("warmup", -1), ("false_alarm_rate", 0)],
)
def test_a_bad_parameter_names_itself(name, value):
    with pytest.raises(sw.UsageError, match=name):
        sw.Anomaly(**{name: value})


def test_its_threshold_and_false_alarm_rate_exclude_each_other():
    with pytest.raises(sw.UsageError, match="not both"):
        sw.Anomaly(threshold=0.5, false_alarm_rate=1e-4)


def s(x):
    return 2 / (1 + math.exp(5 * x)) - 1


def run(scores, windows=((40, 49),), rows=100):
    return nab.Run(np.array([scores.get(row, 0.0) for row in range(rows)]), windows)


@pytest.mark.parametrize(
    ("rows", "total"),
    [
        ([], -1),
        ([40], 1),
        ([49], s(-0.1) / s(-1)),
        ([45, 46, 49], s(-0.5) / s(-1)),
        ([14, 40], 1),
        ([15, 39, 40], 1 - 0.22),
        ([50], -1 + 0.11 * s(1 / 9)),
        ([40, 76], 1 + 0.11 * s(3)),
        ([40, 77], 1 - 0.11),
    ],
)
def test_nab_score_of_one_window(rows, total):
    assert_close(nab.score_at([run(dict.fromkeys(rows, 1.0))], 1), 100 * (total + 1) / 2)


def test_nab_score_charges_a_false_alarm_to_the_window_before_it():
    found = nab.score_at([run({31: 1, 66: 1}, [(20, 29), (60, 64)])], 1)
    assert_close(found, 100 * (0.11 * s(2 / 9) + 0.11 * s(2 / 4) - 2 + 2) / 4)


def test_nab_score_leaves_out_at_most_750_rows():
    found = nab.score_at([run({749: 1, 750: 1, 9000: 1}, [(9000, 9009)], 10_000)], 1)
    assert_close(found, 100 * (1 - 0.11 + 1) / 2)


def test_nab_threshold_is_the_best_for_all_files_together():
    runs = [run({45: 0.9, 40: 0.6, 47: 0.7}), run({20: 0.8, 30: 0.6, 35: 0.3}, [])]
    late = s(-0.5) / s(-1)
    for threshold, total in ((1, -1), (0.9, late), (0.7, late - 0.11), (0.5, 1 - 0.22)):
        assert_close(nab.score_at(runs, threshold), 100 * (total + 1) / 2)
    assert nab.best_threshold(runs) == 0.9


def test_a_left_out_series_has_no_say_in_its_candidate_or_threshold():
    finds, misses = run({40: 0.6, 20: 0.3}), run({})
    candidates = [[finds, finds, run({40: 0.3})], [misses, misses, run({40: 0.9})]]
    assert_close(nab.left_out_scores(candidates, np.array([0.2, 0.5])), [1.89, 1.89, 0])


def test_scores_at_least_74_on_nab():
    series = nab.load(data_file("nab")).values()
    assert (len(series), sum(len(windows) for _, windows in series)) == (24, 52)
    scored = [nab.Run(sw.Anomaly().update_many(x)["score"], windows) for x, windows in series]
    assert nab.score_at(scored, nab.best_threshold(scored)) >= 74
    detector = partial(sw.Anomaly, threshold=0.5)
    alarmed = [nab.Run(1.0 * detector().update_many(x)["alarm"], windows) for x, windows in series]
    assert nab.score_at(alarmed, 1) >= 74
