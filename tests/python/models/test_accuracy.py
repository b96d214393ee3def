import runpy

import pytest

from support import ROOT, data_file


@pytest.mark.parametrize("task", ["regression", "classification", "forecasting"])
def test_no_model_is_less_accurate_than_rivers(task):
    data_file("river")
    contests = list(runpy.run_path(str(ROOT / "bench" / "accuracy.py"))[task]())
    assert any(contest.settings == "defaults" for contest in contests)
    for contest in contests:
        rivers = contest.losses(contest.rivers)
        for name, ours in contest.losses(contest.ours).items():
            assert ours <= rivers[name] * (1 + 1e-9), (contest.model, contest.settings, name)
