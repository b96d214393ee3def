"""`anomaly` against a plain statement of its method, on hard cases, and on NAB."""

import math
import pickle

import numpy as np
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


def tame_range(blocks):
    wild = min(2, (len(blocks) - 1) // 2)
    tame = np.sort(blocks.max(axis=1))[-1 - wild] - np.sort(blocks.min(axis=1))[wild]
    return tame if np.ptp(blocks) > 16 * tame else np.ptp(blocks)


def outside(value, known, axis=None):
    return np.abs(value - np.clip(value, known.min(axis), known.max(axis)))


def departure(x, level, row, memory):
    """A row's distance from its nearest precedent, as a share of the range."""
    done = row // 16
    kept = slice(16 * max(0, done - (memory // 16 - 1)), 16 * done)
    values, levels = x[kept].reshape(-1, 16), level[kept].reshape(-1, 16)
    means = values.mean(axis=1)

    steps = np.abs(np.diff(x[kept][31:])).reshape(-1, 16)
    variances = (steps**2).mean(axis=1) / 2, values[2:].var(axis=1, ddof=1)
    sigma = math.sqrt(np.sort(variances)[:, len(steps) // 2].min())

    found = [0]
    step = abs(x[row] - x[row - 1])
    if step > 5 * sigma * math.sqrt(2):
        found.append((step - steps[:-3].max()) / tame_range(values[2:]))
    if np.abs(x[row] - levels[-4:, -1]).max() > 5 * sigma * math.sqrt(1 + math.pi / 32):
        apart = np.abs(values[2:-3] - x[row]) + np.abs(means[1:-4, None] - means[-1]) / 4
        found.append((apart.min() + outside(x[row], values[2:-3])) / tame_range(values[2:]))
    now, before = level[row], level[row - 16]
    if abs(now - before) > 5 * sigma * math.sqrt(math.pi / 16):
        apart = outside(now, levels[2:-3], 1) + outside(before, levels[1:-4], 1) / 4
        found.append((apart.min() + outside(now, levels[2:-3])) / tame_range(levels[2:]) / 2)
    return max(found)


def direct_scores(x, threshold=0.5, memory=4096, cooldown=64, warmup=100):
    level = np.r_[np.full(15, np.nan), np.median(sliding_window_view(x, 16), axis=1)]
    scores, novelty = np.zeros(len(x)), np.zeros(len(x))
    usual, last_high = 0, -math.inf
    for row in range(96, len(x)):
        share = departure(x, level, row, memory)
        novelty[row] = share / (share + 1)
        score = share / (share + 0.04 * (1 + 25 * usual))
        scores[row] = score * threshold if row - last_high <= cooldown else score
        if score > threshold:
            last_high = row
        if row % 16 == 15:
            blocks = min((row + 1) // 16, memory // 16 - 1)
            usual += (novelty[row - 15 : row + 1].max() - usual) / blocks
    scores[:warmup] = 0
    return scores


@pytest.mark.parametrize(
    ("rows", "params"),
    [
        (5000, {}),
        (1500, {"memory": 128, "threshold": 0.2, "cooldown": 5, "warmup": 0}),
        (1500, {"memory": 500, "threshold": 0.7, "cooldown": 0, "warmup": 300}),
    ],
)
def test_scores_are_those_of_the_method(rows, params):
    x = rough(rows + len(params), rows)
    expected = direct_scores(x, **params)
    out = sw.Anomaly(**params).update_many(x)
    assert_close(out["score"], expected, atol=1e-12)
    assert np.array_equal(out["alarm"], expected > params.get("threshold", 0.5))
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


def test_false_alarms_are_rare():
    assert len(alarms(noise(3, 1_000_000))) < 100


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
    assert alarms(x) == [period]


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
    resumed = pickle.loads(saved).update_many(x[6007:])["score"]
    assert np.array_equal(resumed, sw.Anomaly().update_many(x)["score"][6007:])


def test_the_state_shows_range_and_noise():
    x = 3 * noise(8, 1600)
    detector = sw.Anomaly()
    detector.update_many(x)
    assert detector.state["range"] == np.ptp(x[32:])
    assert detector.state["noise"] == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize(
    ("name", "value"), [("threshold", 1), ("memory", 127), ("cooldown", -1), ("warmup", -1)]
)
def test_a_bad_parameter_names_itself(name, value):
    with pytest.raises(sw.UsageError, match=name):
        sw.Anomaly(**{name: value})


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


def test_scores_at_least_70_on_nab():
    series = nab.load(data_file("nab")).values()
    assert (len(series), sum(len(windows) for _, windows in series)) == (24, 52)
    outputs = [(sw.Anomaly().update_many(values), windows) for values, windows in series]
    scored = [nab.Run(out["score"], windows) for out, windows in outputs]
    assert nab.score_at(scored, nab.best_threshold(scored)) >= 70
    assert nab.score_at([nab.Run(1.0 * out["alarm"], windows) for out, windows in outputs], 1) >= 70
