"""`bocpd` against the unpruned recursion, on simulated changes, and on marked series."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import stillwell as sw
import tcpd
from support import assert_close, data_file


def noise(seed, rows):
    return np.random.default_rng(seed).normal(size=rows)


def alarms(values, **params):
    return np.flatnonzero(sw.Bocpd(**params).update_many(values)["alarm"]).tolist()


def changes(values, **params):
    return tcpd.changes(sw.Bocpd(**params), values)


class Segment:
    """Conjugate regression without a slope and with one, solved afresh for each row."""

    def __init__(self, start, trend):
        self.start, self.rows, self.weights = start, [start], np.array([1 - trend, trend])
        self.squares = np.zeros(2)

    def predict(self, x, row, carry):
        """Each model's last error and this one, and the variance of this one's innovation."""
        rows = np.array(self.rows)
        design = np.vander(np.array([*rows, row - 1, row]) - self.start, 2, increasing=True)
        variance = 1 + (1 - carry) ** 2 / (1 - carry**2 + (len(rows) - 1) * (1 - carry) ** 2)
        for columns in (1, 2):
            past, now = design[:-2, :columns], design[-2:, :columns]
            fit = np.linalg.solve(past.T @ past + np.diag([0, 1][:columns]), past.T @ x[rows])
            yield *(x[row - 1 : row + 1] - now @ fit), variance
            lever = row - rows.mean() - carry * (row - 1 - rows.mean())
            precision = (1 - carry) ** 2 * len(rows) * rows.var() + carry * (len(rows) - 1) + 1
            variance += lever**2 / precision

    def learn(self, row, densities, squares):
        self.weights = self.weights * densities / (self.weights @ densities)
        self.squares = (self.squares + squares) * (100 / 101 if len(self.rows) > 100 else 1)
        self.rows.append(row)


def likeliest(probabilities):
    """Of those that all but tie, the first."""
    return np.argmax(probabilities * (1 + 2**-10) >= probabilities.max())


def long_run_variance(scores):
    """The estimate at the last refresh, from Allan's variances over a few hundred scores."""
    count = len(scores) - len(scores) % (4 if len(scores) < 128 else 16)
    squares = {}
    for scale in range(7):
        blocks = np.reshape(scores[: count >> scale << scale], (-1, 2**scale)).sum(axis=1)
        for i, square in enumerate(np.diff(blocks) ** 2 / 2 ** (scale + 1)):
            squares[(i + 2) << scale, scale] = square
    kept = [[] for _ in range(7)]
    for (_, scale), square in sorted(squares.items()):
        if scale == 0:
            before = [np.mean(each) if each else 0 for each in kept]
        kept[scale].append(min(square, 12 * max(1, *before[: scale + 1])))
    scales = [(np.mean(each), (2 / len(each)) ** 0.5) for each in kept if len(each) >= 3]
    if not scales:
        return 1
    estimate, base, grows = max(1, scales[0][0] / (1 + 3 * scales[0][1])), 0, False
    for i, (variance, error) in enumerate(scales[1:], 1):
        if i > base + 3:
            break
        chance = (1 + (0.4 if grows else 1.2) * error) ** 3
        if variance > chance * max(scales[base][0], min(1, scales[0][0])):
            base, grows = i, True
        elif not grows and variance * (1 + error) < scales[base][0]:
            base = i
        if grows and i <= base + 1:
            estimate = max(estimate, variance * (1 + 1.5 * error))
    return estimate


def learnt_noise(scores, signs):
    """The autocorrelation, the likelihood's power, and the floor's share of the leader's noise."""
    count = len(scores)
    trust = (count / 1000) ** 2
    persistence = np.dot(signs[1:], signs[:-1]) / (count + 10)
    carry = np.sin(np.pi / 2 * np.clip((1.6 - 0.45 * trust) * persistence, 0, 1))
    of_noise = long_run_variance(np.square(scores) / 2**0.5)
    factor = max(long_run_variance(scores), (1 + of_noise) / 2)
    return (
        min(carry ** (2.5 - 1.5 * trust), 0.9 + 0.07 * trust),
        1 / (1 + (factor - 1) * (count / 2000) ** 2),
        min(1, 2 - 2 / of_noise),
    )


def posteriors(x, hazard, trend, outliers, memory, waiting):
    """For each row, the probability of every start up to it. Errors queue in `waiting`."""
    medians = pd.Series(x).rolling(3).median().to_numpy()[2:]
    segments, posterior = [Segment(0, trend)], np.ones(1)
    scores, signs, wild = [], [], 0
    yield posterior
    for row in range(1, len(x)):
        forgotten = max((row - 1) // memory - 1, 0) * memory
        seen = medians[forgotten : row - 1]
        moves = abs(np.diff(x[forgotten + (forgotten > 0) : row + 1]))
        least_noise = min(moves[moves > 0], default=0) / 2
        centre = seen.mean() if len(seen) else x[row]
        scale = max(seen.std(ddof=1) if len(seen) > 1 else 0, least_noise, abs(centre) / 2**44)
        as_first = stats.cauchy.pdf(x[row], centre, scale)

        carry, power, share = learnt_noise(scores, signs)
        leader = likeliest(posterior)
        weights = np.array([s.weights for s in segments])
        best = leader, weights[leader].argmax()
        predictions = np.array([[*s.predict(x, row, carry)] for s in segments])
        last, plain, variances = predictions.transpose(2, 0, 1)
        dof = np.array([[2 + min(len(s.rows) - 1, 100)] for s in segments])
        squares = 0.3 * scale**2 * (1 - carry**2) + np.array([s.squares for s in segments])
        least_noise = max(least_noise, share * np.sqrt(squares / dof)[best])
        squares = np.maximum(squares, dof * least_noise**2)
        reach = 6 * np.sqrt(squares / dof / (1 - carry**2))
        errors = plain - carry * last.clip(-reach, reach)
        densities = stats.t.pdf(errors, dof, scale=np.sqrt(variances * squares / dof))
        mixed = np.append((weights * densities).sum(axis=1), as_first)
        for i in np.flatnonzero(mixed[:-1] > outliers * as_first):
            segments[i].learn(row, densities[i], errors[i] ** 2 / variances[i])
        segments.append(Segment(row, trend))

        likelihood = (mixed + max(outliers, wild) * mixed.max()) ** power
        posterior = np.append(posterior * (1 - hazard), hazard) * likelihood
        posterior /= posterior.sum()
        unit = np.sqrt(variances * squares / dof)[best]
        waiting.append(
            (np.clip(errors[best] / unit, -4, 4), np.clip(2 * plain[best] / unit, -1, 1))
        )
        if len(waiting) > len(scores) // 16:
            score, sign = waiting.pop(0)
            scores.append(score)
            signs.append(sign)
        wild += ((mixed[leader] <= outliers * as_first) - wild) / memory
        yield posterior


def unpruned(x, hazard=1e-4, threshold=0.9, min_size=5, trend=0.1, outliers=0.01, memory=250):
    earliest, waiting = min_size, []
    for row, posterior in enumerate(posteriors(x, hazard, trend, outliers, memory, waiting)):
        news = posterior[earliest : max(row + 2 - min_size, 0)]
        alarm = news.sum() > threshold
        start = earliest + likeliest(news) if alarm else likeliest(posterior)
        if alarm:
            del waiting[start - row - 1 :]
            earliest = max(start + min_size, row + 1 - (row - start) // 3)
        yield news.sum(), alarm, row - start


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"hazard": 0.02, "threshold": 0.6, "min_size": 1, "memory": 16},
        {"trend": 0, "outliers": 1e-9, "min_size": 8},
        {"trend": 1, "outliers": 0.1, "hazard": 0.01},
    ],
)
@pytest.mark.parametrize("on_a_grid", [False, True])
def test_it_is_the_unpruned_recursion_while_every_run_is_kept(params, on_a_grid):
    x = noise(1, 150) + np.concatenate([np.zeros(105), np.full(20, 6), 6 - 1.5 * np.arange(25)])
    x[[30, 115]] += 25
    if on_a_grid:
        x = x.round()
    score, alarm, age = zip(*unpruned(x, **params), strict=True)
    out = sw.Bocpd(max_runs=150, **params).update_many(x)
    assert sum(alarm) >= 2
    assert_close(out["score"], score)
    assert_close(out["alarm"], alarm)
    assert_close(out["age"], age)


@pytest.mark.parametrize("seed", range(5))
def test_pruning_keeps_the_changes(seed):
    x = noise(seed, 600) + np.repeat([0, 3, -1, 2], 150)
    assert changes(x) == changes(x, max_runs=600)


@pytest.mark.parametrize("seed", range(10))
def test_three_levels_give_two_alarms_that_say_when(seed):
    x = noise(seed, 3000) + np.repeat([0, 5, 2], 1000)
    assert changes(x) == pytest.approx([1000, 2000], abs=3)


def test_the_unit_does_not_matter():
    x = noise(1, 3000) + np.repeat([0, 1.5, 0.2], 1000)
    expected = alarms(x)
    assert len(expected) == 2
    for same in (x * 10, x + 1e6, -x, x * 1e-100, x * 1e100):
        assert alarms(same) == expected


def assert_same_in_any_unit(x):
    for params in ({}, {"false_alarm_rate": 1e-3}):
        expected = alarms(x, **params)
        assert alarms(x * 10, **params) == expected
        assert alarms(x + 1e6, **params) == expected
    assert expected


@pytest.mark.parametrize("size", [0.03, 0.1, 0.3])
@pytest.mark.parametrize("seed", range(5))
def test_the_unit_does_not_matter_on_a_grid(seed, size):
    levels = np.repeat([0, 0.7, 0.25, -0.4], 300)
    assert_same_in_any_unit((levels + size * noise(seed, 1200)).round(1))
    assert_same_in_any_unit((size * noise(seed, 1200)).cumsum().round(1))


@pytest.mark.parametrize("folder", ["realKnownCause", "realTweets"])
def test_the_unit_does_not_matter_on_real_series(folder):
    paths = sorted(data_file(f"nab/{folder}").glob("*.csv"))
    assert paths
    for path in paths:
        assert_same_in_any_unit(pd.read_csv(path)["value"].to_numpy(float))


@pytest.mark.parametrize("chance", [0.5, 0.3, 0.1, 0.01])
def test_false_alarms_are_rare_on_flags(chance):
    assert len(alarms(np.random.default_rng(5).random(50_000) < chance)) < 5


def test_false_alarms_are_rare_on_a_few_values():
    random = np.random.default_rng(6)
    for values in (
        random.integers(0, 3, 50_000),
        random.poisson(1, 50_000),
        random.normal(0.03, 0.04, 50_000).round(1),
    ):
        assert len(alarms(values)) < 5


@pytest.mark.parametrize("chances", [(0.1, 0.9), (0.5, 0), (0, 1)])
@pytest.mark.parametrize("seed", range(3))
def test_a_change_in_the_chance_of_a_flag_is_found(seed, chances):
    (row,) = alarms(np.random.default_rng(seed).random(1000) < np.repeat(chances, 500))
    assert 500 <= row < 550


@pytest.mark.parametrize(("streams", "rows"), [(1, 300_000), (3000, 40)])
def test_false_alarms_are_rare(streams, rows):
    found = sum(len(alarms(noise(seed, rows))) for seed in range(streams))
    assert found < streams * rows / 10_000


@pytest.mark.parametrize(("at", "least"), [(50, 0.5), (100, 0.9), (200, 0.97), (600, 0.97)])
def test_a_shift_of_two_deviations_is_found_within_fifty_rows(at, least):
    """After few rows, one sloping segment explains such a shift almost as well."""
    shift = np.repeat([0, 2], [at, 50])
    found = [any(row >= at for row in alarms(noise(seed, at + 50) + shift)) for seed in range(200)]
    assert np.mean(found) >= least


def test_a_trend_is_no_change_and_its_end_is_one():
    x = noise(2, 2000) + 0.2 * np.minimum(np.arange(2000), 1000)
    assert changes(x) == pytest.approx([1000], abs=20)
    detector = sw.Bocpd()
    detector.update_many(x[:900])
    slope, intercept = np.polyfit(np.arange(900), x[:900], 1)
    assert detector.state["slope"] == pytest.approx(slope, rel=1e-3)
    assert detector.state["level"] == pytest.approx(intercept + 899 * slope, rel=1e-3)


@pytest.mark.parametrize("factor", [0, 0.2, 5])
def test_a_change_of_noise_is_found(factor):
    x = noise(3, 3000) * np.repeat([1, factor], [1000, 2000])
    assert changes(x) == pytest.approx([1000], abs=10)


def test_correlated_noise_and_a_short_season_raise_few_alarms():
    assert len(alarms(signal.lfilter([1], [1, -0.5], noise(4, 20_000)))) < 10
    assert alarms(np.sin(np.arange(5000) * np.pi / 6) + 0.2 * noise(4, 5000)) == []


def test_constant_and_sparse_series_are_calm():
    random = np.random.default_rng(1)
    rare = random.random(10_000) < 0.1
    for values, most in (
        (np.zeros(10_000), 0),
        (np.full(10_000, 0.1), 0),
        (np.repeat([0.3, 0.1 + 0.2], 1000), 0),
        (0.1 * np.arange(10_000), 0),
        (rare, 3),
        (rare * random.exponential(5, 10_000), 3),
    ):
        out = sw.Bocpd().update_many(values)
        assert np.isfinite(out["score"]).all()
        assert out["alarm"].sum() <= most


@pytest.mark.parametrize("size", [0, 1])
@pytest.mark.parametrize("spike", [-9999, 1e12, 1e300])
@pytest.mark.parametrize("place", [0, 1, 3, 990, [400, 401]])
def test_a_spike_is_no_alarm_and_does_not_deafen(place, spike, size):
    x = size * noise(2, 3000) + np.repeat([0, 5, 2], 1000)
    x[place] = spike
    assert changes(x) == pytest.approx([1000, 2000], abs=3)


def test_the_nile_changed_near_1898():
    nile = pd.read_csv(data_file("nile.csv"))
    (row,) = changes(nile["volume"].to_numpy(float))
    assert abs(nile["year"][row] - 1898) <= 1


@pytest.fixture(scope="module")
def marked():
    return list(tcpd.read_series(data_file("tcpd")))


def test_predicting_nothing_has_its_published_f1(marked):
    scores = {name: tcpd.f1(annotators, []) for name, _, annotators in marked}
    assert round(scores["well_log"], 3) == 0.237
    assert round(scores["brent_spot"], 3) == 0.315
    assert round(np.mean(list(scores.values())), 3) == 0.640


def test_a_prediction_finds_one_mark_within_five_rows():
    assert tcpd.f1([[20]], [25]) == 1
    assert tcpd.f1([[20]], [26]) == 0.5
    # 20 takes 21, the nearer, and leaves none for 24: precision 2/3, and recall (2/3 + 1) / 2.
    assert tcpd.f1([[20, 24], [24]], [17, 21]) == pytest.approx(20 / 27)


def test_it_beats_the_published_defaults_on_marked_series(marked):
    assert np.mean([tcpd.f1(annotators, changes(x)) for _, x, annotators in marked]) >= 0.78


def test_a_huge_outage_is_soon_found_in_a_rough_series():
    cpu = pd.read_csv(data_file("nab/realAWSCloudwatch/ec2_cpu_utilization_825cc2.csv"))["value"]
    start = np.argmax(cpu < 40)
    assert any(start <= row < start + 15 for row in alarms(cpu.to_numpy(float)))
