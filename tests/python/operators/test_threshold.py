"""`threshold`."""

import itertools

import numpy as np
import pytest

import stillwell as sw
from support import SECOND, instants

VALUES = np.random.default_rng(1).integers(0, 7, 600)
TIMES = np.random.default_rng(2).choice([0, 1, 1, 3], 600).cumsum()


def by_definition(starts, stops, hold):
    """Switches where the rows since the last switch end in a long enough run of calls for it."""
    active, states = False, []
    for i in range(len(starts)):
        calls = stops if active else starts
        run = list(itertools.takewhile(calls.__getitem__, range(i, -1, -1)))
        if run and (TIMES[i] - TIMES[run[-1]] >= 2 if hold == "2s" else len(run) >= hold):
            active = not active
        states.append(active)
    return np.array(states)


@pytest.mark.parametrize("hold", [0, 1, 3, "2s"])
@pytest.mark.parametrize(
    ("params", "starts", "stops"),
    [
        ({"above": 3}, VALUES > 3, VALUES <= 3),
        ({"below": 3}, VALUES < 3, VALUES >= 3),
        ({"above": 4, "below": 2}, VALUES > 4, VALUES < 2),
        ({"above": 3, "below": 3}, VALUES > 3, VALUES < 3),
        ({"above": 4, "below": 2, "invert": True}, VALUES < 2, VALUES > 4),
    ],
)
def test_it_follows_its_definition(params, starts, stops, hold):
    found = sw.Threshold(**params, hold=hold).update_many(VALUES, time=instants(TIMES * SECOND))
    active = by_definition(starts, stops, hold)
    steps = np.diff(active.astype(int), prepend=0)
    assert (steps == -1).any()
    assert list(found["active"]) == list(active)
    assert list(found["started"]) == list(steps == 1)
    assert list(found["stopped"]) == list(steps == -1)


def test_the_first_row_can_start_it():
    assert sw.Threshold(1).update(2) == (True, True, False)


def test_a_missing_value_neither_counts_nor_interrupts():
    threshold = sw.Threshold(1, hold=2)
    assert [threshold.update(x).started for x in (2, None, 2)] == [False, None, True]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({}, "give above, below or both"),
        ({"above": 1, "below": 2}, "below must be at most above"),
        ({"above": 1, "invert": True}, "invert needs both"),
        ({"above": 1, "hold": -1}, "hold must be"),
    ],
)
def test_parameters_that_do_not_fit_are_refused(params, message):
    with pytest.raises(sw.UsageError, match=message):
        sw.Threshold(**params)
