"""What each released format wrote still opens, and goes on as an unbroken run does."""

import json
import pickle
import shutil

import numpy as np
import pytest

import stillwell as sw
from fixtures import (
    FOLDER,
    JOB,
    LEARNERS,
    ROWS,
    SINCE_FORMAT_2,
    feed,
    frame,
    learners_frame,
    numbers,
    pickles,
    without_pickles,
    write_input,
)
from support import stillwell

FORMATS = sorted(FOLDER.iterdir())
GAINED_FIELDS = {"anomaly", "bocpd", "cusum", "gps", "holt_winters", "ks", "zscore"}
FORMER_DEFAULTS = {"holt_winters": {"alpha": 0.3}}
each_format = pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)


def assert_same(found, expected):
    """Another machine's `exp` and `log` may have left other last bits in a fixture."""
    for name in expected if isinstance(expected, dict) else [...]:
        if np.asarray(expected[name]).dtype.kind in "fb":
            np.testing.assert_allclose(found[name], expected[name], rtol=1e-9, atol=1e-12)
        else:
            assert list(found[name]) == list(expected[name])


def assert_goes_on(store):
    assert sw.open_state(store).verify()["problems"] == []
    unbroken = sw.Pipeline(**JOB)
    first = unbroken.process(frame(0, ROWS), ids=range(ROWS))
    with sw.Pipeline(**JOB, store=store) as pipe:
        assert_same(pipe.process(frame(0, ROWS), ids=range(ROWS)), first)
        rest = frame(ROWS, 2 * ROWS)
        assert_same(pipe.process(rest, final=True), unbroken.process(rest, final=True))


@each_format
def test_a_store_goes_on(folder):
    shutil.unpack_archive(folder / "stores.tar.gz", filter="data")
    assert_goes_on("frames")


@each_format
def test_stored_detectors_and_models_go_on_with_no_flag_and_no_new_warm_up(folder):
    shutil.unpack_archive(folder / "learners.tar.gz", filter="data")
    with sw.Pipeline(**LEARNERS, store="learners") as pipe:
        out = pipe.process(learners_frame(ROWS, ROWS + 60))
    assert sw.open_state("learners").verify()["problems"] == []
    for name in ("cusum", "ks", "bocpd", "anomaly", "zscore"):
        assert 10 <= np.flatnonzero(out[f"{name}_alarm"])[0] < 45, name
    assert np.abs(out["next_residual"][:10]).max() < 1.5
    np.testing.assert_allclose(out["gps_speed"], 11.12, rtol=0.02)


@pytest.mark.parametrize("folder", FORMATS[1:], ids=lambda folder: folder.name)
def test_open_windows_waiting_rows_and_operators_in_a_handler_go_on(folder):
    shutil.unpack_archive(folder / "windows.tar.gz", filter="data")
    with sw.Pipeline(**SINCE_FORMAT_2, store="windows") as pipe:
        found = pipe.process(learners_frame(ROWS, 2 * ROWS), final=True)
    expected = sw.Pipeline(**SINCE_FORMAT_2).process(learners_frame(0, 2 * ROWS), final=True)
    for name in ("w_area", "w_last"):
        assert len(found[name]) > 40
        np.testing.assert_allclose(found[name], expected[name][-len(found[name]) :], rtol=1e-9)


@each_format
def test_an_export_goes_on(folder, store):
    sw.import_state(store, folder / "export.jsonl")
    assert_goes_on(store)


@each_format
def test_a_run_over_a_file_goes_on(folder):
    shutil.unpack_archive(folder / "stores.tar.gz", filter="data")
    write_input(2 * ROWS)
    job = ["run", folder / "job.toml", "-i", "in.csv", "--output-format", "jsonl"]
    whole = stillwell(*job).stdout.splitlines()
    rest = stillwell(*job, "--state", "files").stdout.splitlines()
    assert ROWS < len(rest) < len(whole)
    assert rest == whole[-len(rest) :]


@each_format
def test_a_steps_state_goes_on(folder):
    step = sw.Step(sw.Pipeline(**JOB))
    rest = frame(ROWS, 2 * ROWS, keys=1)
    expected = step(step(None, frame(0, ROWS, keys=1)).state, rest, final=True).rows
    assert_same(step((folder / "step.bin").read_bytes(), rest, final=True).rows, expected)


def learns_otherwise_now(description):
    """Format 1's states of these came from rules that the changelog lists as changed."""
    op = description["op"]
    return (
        (op == "holt_winters" and "beta" in description and "seasonality" in description)
        or (op == "logistic_regression" and "lr" not in description)
        or description.get("mode") == "counter"
        or op in ("anomaly", "bocpd", "cusum", "gps")
    )


@each_format
def test_each_operators_pickle_goes_on(folder):
    for description, inputs, saved in pickles(folder):
        loaded = pickle.loads(saved)
        assert loaded._stream.save() in saved or json.loads(description)["op"] in GAINED_FIELDS
        if json.loads(description).get("max_rows") == 16 and "20s" in description:
            with pytest.raises(sw.InputError, match="max_rows"):  # Its window was cut short.
                feed(loaded, inputs, ROWS, 2 * ROWS)
            continue
        is_first = folder.name == "1"
        if is_first and learns_otherwise_now(json.loads(description)):
            found = feed(loaded, inputs, ROWS, 2 * ROWS)
            first = next(iter(found.values())) if isinstance(found, dict) else found
            # It needs no new warm-up. Two of the rows are 0, 0, which gps takes for no fix.
            waited = json.loads(description).get("lag", 0)
            missing = np.flatnonzero(~np.isfinite(first)) + ROWS - waited
            assert set(missing) <= ({381, 508} if '"gps"' in description else set()), description
            continue
        # A pickle keeps the defaults that it was made with.
        former = FORMER_DEFAULTS.get(json.loads(description)["op"], {}) if is_first else {}
        fresh = sw._operator.from_description(former | json.loads(description), inputs=inputs)
        feed(fresh, inputs, 0, ROWS)
        assert_same(feed(loaded, inputs, ROWS, 2 * ROWS), feed(fresh, inputs, ROWS, 2 * ROWS))


@pytest.mark.parametrize("op", ["anomaly", "bocpd", "cusum", "ks", "zscore"])
def test_a_detector_of_format_1_finds_a_shift_with_no_new_warm_up(op):
    saved = next(s for d, _, s in pickles(FOLDER / "1") if json.loads(d)["op"] == op)
    x = numbers(np.arange(ROWS, ROWS + 60)) + np.repeat([0, 3], [10, 50])
    first, *_ = np.flatnonzero(pickle.loads(saved).update_many(x)["alarm"])
    assert 10 <= first < 45


def test_each_operator_has_a_pickle():
    assert without_pickles(FORMATS) == []


def test_a_fill_forward_state_from_before_it_took_texts_goes_on():
    """The state has had the rows 1.5 and a missing one."""
    step = sw.Step(sw.Pipeline(key="k", stages={"held": sw.FillForward(limit=2).on("x")}))
    state = (FOLDER / "1" / "fill_forward_step.bin").read_bytes()
    numbers = step(state, {"k": ["a", "a"], "x": [np.nan, np.nan]})
    np.testing.assert_equal(numbers.rows["held"], [1.5, np.nan])
    texts = step(numbers.state, {"k": ["a", "a"], "x": ["on", None]})
    assert list(texts.rows["held"]) == ["on", "on"]
