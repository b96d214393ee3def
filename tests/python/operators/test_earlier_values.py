"""`lag` and `fill_forward`."""

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from support import SECOND, assert_close, instants

NAN = np.nan
VALUES = pd.Series(np.random.default_rng(1).normal(5, 1, 300))
GAPPY = VALUES.mask((np.random.default_rng(2).random(300) < 0.6) | (VALUES.index < 2))
TIMES = np.random.default_rng(3).choice([0, 1, 2, 7], 300).cumsum() * SECOND


@pytest.mark.parametrize("periods", [1, 3])
def test_lag_matches_pandas_on_the_rows_that_have_values(periods):
    assert_close(sw.Lag(periods).update_many(VALUES), VALUES.shift(periods))
    expected = GAPPY.dropna().shift(periods).reindex(GAPPY.index)
    assert_close(sw.Lag(periods).update_many(GAPPY), expected)


def test_lag_over_a_duration_gives_the_value_as_of_then():
    expected = VALUES.set_axis(TIMES).asof(TIMES - 5 * SECOND)
    assert_close(sw.Lag("5s").update_many(VALUES, time=instants(TIMES)), expected)


@pytest.mark.parametrize("limit", [None, 1, 3])
def test_fill_forward_matches_pandas(limit):
    assert_close(sw.FillForward(limit).update_many(GAPPY), GAPPY.ffill(limit=limit))


def test_fill_forward_fills_with_a_value_up_to_an_age():
    age = TIMES - pd.Series(TIMES).where(GAPPY.notna()).ffill()
    assert (age == 2 * SECOND).any()
    expected = GAPPY.ffill().where(age <= 2 * SECOND)
    assert_close(sw.FillForward("2s").update_many(GAPPY, time=instants(TIMES)), expected)


def test_a_step_back_in_time_does_not_revive_a_value():
    fill = sw.FillForward("2s")
    assert_close(fill.update_many([1, NAN], time=[0.0, 5.0]), [1, NAN])
    with pytest.raises(sw.InputError, match="is late"):
        fill.update(NAN, 1.0)


def test_every_kind_of_missing_value_is_filled():
    fill = sw.FillForward()
    assert [fill.update(x) for x in (3, None, NAN, np.inf)] == [3] * 4


def test_a_chain_passes_missing_rows_on_to_be_filled():
    chain = sw.Delta() | sw.FillForward() | sw.Lag()
    assert_close(chain.update_many([1, 3, NAN, 7, 8]), [NAN, NAN, 2, 2, 4])
