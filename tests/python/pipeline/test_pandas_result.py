"""The frame that `process` builds for pandas."""

import pandas as pd

import stillwell as sw


def test_the_result_equals_assign_and_shares_no_change():
    frame = pd.DataFrame({"k": ["a", "b", "a"], "x": [1.0, 2.0, 4.0]}, index=[5, 5, 2])
    frame.columns.name, frame.attrs = "field", {"site": 1}
    before, pipe = frame.copy(), sw.Pipeline(key="k", stages={"sum": sw.Sum().on("x")})
    found = pipe.process(frame)
    pd.testing.assert_frame_equal(found, frame.assign(sum=[1.0, 2.0, 5.0]))
    assert found.attrs == frame.attrs
    found.iloc[0, 1] = found.iloc[0, 2] = 9
    found.columns.name = found.index.name = "other"
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(pipe.process(frame), frame.assign(sum=[6.0, 4.0, 10.0]))
