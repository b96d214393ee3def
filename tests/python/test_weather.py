"""Every operator on real data, by the command, by C++ and by Python."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filterpy.kalman import KalmanFilter
from scipy.stats import ks_2samp

import stillwell as sw
from support import assert_close, data_file, exact_std, stillwell

# tests/programs/weather_bits.cpp has the same operators.
STAGES = {
    "delta": sw.Delta(periods=2).on("temp"),
    "changed": sw.Changed(deadband=2).on("temp"),
    "mean": sw.Mean().on("temp"),
    "ema": sw.Ema(alpha=0.1).on("temp"),
    "timed_ema": sw.Ema(halflife="3h").on("temp"),
    "rolling_mean": sw.RollingMean(window="1d").on("temp"),
    "rolling_std": sw.RollingStd(window=24).on("temp"),
    "kalman": sw.Kalman(F=[[1, 1], [0, 1]], H=[1, 0], Q=0.1, R=2, P0=100).on("temp"),
    "ks": sw.Ks(window=12, reference_size=30).on("temp"),
    "rls": sw.Rls(forgetting=0.99).on("temp", "dewp", target="humid"),
    "cusum": sw.Cusum(threshold=8, mean=55, std=18).on("temp"),
    "chain": (sw.Kalman().pick("innovation") | sw.Cusum()).on("temp"),
}


def pipeline(**options):
    return sw.Pipeline(key="origin", time="time_hour", stages=STAGES, **options)


def read(path):
    return pd.read_csv(path, engine="pyarrow")  # It rounds numbers correctly.


def added(frame):
    return frame.loc[:, "delta":].to_numpy(dtype=float, na_value=np.nan)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    path = tmp_path_factory.mktemp("weather") / "job.toml"
    pipeline().to_job(path)
    return path


@pytest.fixture(scope="module")
def output(job):
    stillwell("run", job, "--input", data_file("weather.csv"), "--output", job.with_name("out.csv"))
    return job.with_name("out.csv")


@pytest.fixture(scope="module", params=["EWR", "JFK", "LGA"])
def station(output, request):
    """One station's rows that have values."""
    rows = read(output).query(f"origin == '{request.param}'")
    filters = rows.filter(regex="kalman_(x|var)").columns  # They predict such a row.
    assert np.isnan(added(rows[rows.temp.isna()].drop(columns=filters))).all()
    return rows.dropna(subset="temp").set_index("time_hour")


def test_input_rows_pass_through_untouched(output):
    lines = data_file("weather.csv").read_text().splitlines()
    for before, after in zip(lines, output.read_text().splitlines(), strict=True):
        assert after.startswith(before + ",")


def test_statistics_match_pandas(station):
    temp = station.temp
    assert_close(station["delta"], temp.diff(2))
    assert_close(station["mean"], temp.expanding().mean())
    assert_close(station["ema"], temp.ewm(alpha=0.1).mean())
    assert_close(station["timed_ema"], temp.ewm(halflife="3h", times=temp.index).mean())
    assert_close(station["rolling_mean"], temp.rolling("1D").mean())


def test_rolling_std_matches_exact_recomputation(station):
    assert_close(station["rolling_std"], station.temp.rolling(24).apply(exact_std, raw=True))


def test_changed_and_cusum_follow_their_definitions(station):
    reported, up, down = station.temp.iloc[0], 0, 0
    expected = []
    for temp in station.temp:
        changed = abs(temp - reported) > 2
        reported = temp if changed else reported
        z = np.clip((temp - 55) / 18, -3, 3)
        up, down = max(0, up + z - 0.5), max(0, down - z - 0.5)
        expected.append((changed, max(up, down), max(up, down) > 8))
        if max(up, down) > 8:
            up = down = 0
    assert_close(station[["changed", "cusum_score", "cusum_alarm"]], expected)


@pytest.mark.parametrize("origin", ["EWR", "JFK", "LGA"])
def test_kalman_matches_filterpy(output, origin):
    station = read(output).query(f"origin == '{origin}'")
    peer = KalmanFilter(2, 1)
    peer.F, peer.H = np.array([[1.0, 1], [0, 1]]), np.array([[1.0, 0]])
    peer.Q, peer.R, peer.P = 0.1 * np.eye(2), 2 * np.eye(1), 100 * np.eye(2)
    expected = []
    for temp in station.temp:
        peer.predict()
        peer.update(None if np.isnan(temp) else temp)
        fit = [np.nan] * 2 if np.isnan(temp) else [peer.y.item(), peer.log_likelihood]
        expected.append([*peer.x[:, 0], *peer.P.diagonal(), *fit])
    names = ["x0", "x1", "var0", "var1", "innovation", "loglik"]
    # The slope and the innovation pass through zero, as differences of temperatures near 50.
    assert_close(station[[f"kalman_{name}" for name in names]], expected, atol=1e-12)


def test_ks_matches_scipy(station):
    windows = np.lib.stride_tricks.sliding_window_view(station.temp, 42)
    expected = ks_2samp(windows[:, :30], windows[:, 30:], method="exact", axis=1)
    assert_close(station["ks_score"][41:], expected.statistic)
    assert_close(station["ks_pvalue"][41:], expected.pvalue)


def test_rls_matches_weighted_least_squares(station):
    terms = np.column_stack([np.ones(len(station)), station.temp, station.dewp])
    humid = station.humid.to_numpy()
    expected = []
    for i in range(12, len(station)):
        roots = np.sqrt(0.99 ** np.arange(i - 1, -1, -1))
        expected.append(
            terms[i] @ np.linalg.lstsq(terms[:i] * roots[:, None], humid[:i] * roots)[0]
        )
    assert_close(station["rls_prediction"][12:], expected)


def test_the_command_python_and_cpp_give_the_same_bits(output):
    frame = read(data_file("weather.csv"))
    from_python = added(pipeline().process(frame))
    np.testing.assert_array_equal(added(read(output)), from_python)

    rows = "\n".join(
        f"{row.origin} {row.time_hour.timestamp():.0f} {row.temp!r} {row.dewp!r} {row.humid!r}"
        for row in frame.itertuples()
    )
    raw = subprocess.run(["weather_bits"], input=rows.encode(), capture_output=True, check=True)
    np.testing.assert_array_equal(np.frombuffer(raw.stdout).reshape(from_python.shape), from_python)


def test_half_from_python_and_the_rest_by_the_command_equals_one_run(job, output):
    header, *lines = data_file("weather.csv").read_text().splitlines(keepends=True)
    half = len(lines) // 2
    with pipeline(store="state") as pipe:
        first = pipe.process(read(data_file("weather.csv"))[:half])
    Path("rest.csv").write_text(header + "".join(lines[half:]))
    stillwell("run", job, "--input", "rest.csv", "--output", "out.csv", "--state", "state")

    np.testing.assert_array_equal(added(first), added(read(output))[:half])
    assert (
        Path("out.csv").read_text().splitlines()[1:] == output.read_text().splitlines()[1 + half :]
    )
