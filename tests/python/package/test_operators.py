"""The operators' Python interface. What is said of every operator runs on each declared example."""

import copy
import datetime
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from stillwell import _core
from support import SECOND

EXAMPLES = [
    pytest.param(getattr(sw, entry["name"].title().replace("_", "")), example, id=entry["name"])
    for entry in _core.catalogue()
    for example in entry["examples"]
]


def as_table(out):
    return np.column_stack(list(out.values()) if isinstance(out, dict) else [out]).astype(float)


@pytest.mark.parametrize(("kind", "example"), EXAMPLES)
def test_rows_arrays_and_pickles_give_the_same_bits(kind, example):
    random = np.random.default_rng(1)
    x = random.normal(size=(300, example["inputs"])).squeeze()
    columns = [x, random.normal(size=300)] if issubclass(kind, sw.Model) else [x]
    times = (1_700_000_000 + np.arange(300)) * SECOND
    expected = as_table(kind(**example["arguments"]).update_many(*columns, time=times))

    operator = kind(**example["arguments"])
    rows = []
    for i in range(300):
        due = operator.update(*(column[i] for column in columns), time=times[i])
        rows += due if isinstance(due, list) else [due]
        operator = pickle.loads(pickle.dumps(operator))
    assert type(operator) is kind
    np.testing.assert_array_equal(np.array(rows, float).reshape(expected.shape), expected)
    assert eval(repr(operator), vars(sw)).description == operator.description


def test_several_outputs_are_a_named_tuple_and_a_missing_flag_is_none():
    cusum = sw.Cusum(mean=0, std=1, threshold=1)
    result = pickle.loads(pickle.dumps(cusum.update(2)))
    assert (result.score, result.alarm) == (1.5, True)
    assert cusum.update(pd.NA).alarm is None
    assert cusum.update_many([np.nan, 2])["alarm"].tolist() == [False, True]


def test_a_chain_starts_afresh_and_shows_each_step():
    mean = sw.Mean()
    mean.update(100)
    chain = mean | sw.Delta() | sw.Mean()
    assert chain.update_many([2, 4, 9])[-1] == 1.5
    assert list(chain.state) == ["mean", "delta", "mean_2"]
    assert copy.deepcopy(chain).update(1) == chain.update(1)
    assert (sw.Rls().pick("residual") | sw.Mean()).update([1], 7) == 7


@pytest.mark.parametrize(
    "second",
    [
        1.0,
        "1970-01-01T00:00:01Z",
        np.datetime64(1, "s"),
        pd.Timestamp(SECOND, tz="Asia/Tokyo"),
        datetime.datetime(1970, 1, 1, 0, 0, 1),
    ],
)
@pytest.mark.parametrize(
    "halflife", ["1s", datetime.timedelta(seconds=1), np.timedelta64(1, "s"), pd.Timedelta("1s")]
)
def test_times_and_durations_come_in_many_types(second, halflife):
    ema = sw.Ema(halflife=halflife, adjust=False)
    ema.update(0, time=0, time_unit="s")
    assert ema.update(1, time=second) == 0.5
    assert ema.state["time"] == np.datetime64(1, "s")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sw.Ema(alpha=0), r"alpha must be a number in \(0, 1\], not 0"),
        (lambda: sw.Ema(alpha=np.nan), "alpha must be"),
        (lambda: sw.Ema(alpha="a"), "alpha: expected a number"),
        (lambda: sw.Ema(alpha=0.1, span=3), "exactly one of"),
        (lambda: sw.Ema(aplha=0.1), 'did you mean "alpha"'),
        (lambda: sw.RollingMean(), "window is required"),
        (lambda: sw.RollingMean(2.5), "window must be a whole number"),
        (lambda: sw.RollingMean(10**12), r"in \[1, 100000000\]"),
        (lambda: sw.RollingMean("0s"), "positive duration"),
        (lambda: sw.RollingMean(3, min_periods=4), "min_periods must be at most 3"),
        (lambda: sw.RollingMean("1s").update(1), "needs each row's time"),
        (lambda: sw.Mean().update_many(np.ones((3, 2))), "takes 1 input, not 2"),
        (lambda: sw.Mean().update_many([1, 2], time=[1]), "differ in length"),
        (lambda: sw.Mean() | sw.Rls(), "can only start a chain"),
    ],
)
def test_a_wrong_call_is_a_value_error_that_names_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_bad_value_leaves_the_state_as_it_was():
    mean = sw.Mean()
    with pytest.raises(sw.InputError, match=r'row 9000: .*"warm" is not a number'):
        mean.update_many([1] * 9000 + ["warm"])
    assert mean.state["count"] == 0


def test_a_damaged_pickle_is_refused():
    saved = pickle.dumps(sw.Mean())
    with pytest.raises(sw.StoreError, match="damaged"):
        pickle.loads(saved.replace(b"float64", b"float65", 1))


def test_help_comes_from_the_declaration():
    assert str(inspect.signature(sw.Rls)) == "(forgetting=1.0, *, l2=0.0, intercept=True)"
    assert "ridge penalty" in sw.Rls.__doc__
