"""Scoring for the Turing Change Point Dataset (van den Burg and Williams 2020)."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

import stillwell as sw

MARGIN = 5

Values = NDArray[np.float64]


def count_found(marks: set[int], predictions: set[int]) -> int:
    """Each mark in turn uses up the nearest prediction within the margin; of two, the earlier."""
    unused = set(predictions)
    for mark in sorted(marks):
        near = [(abs(row - mark), row) for row in unused if abs(row - mark) <= MARGIN]
        if near:
            unused.remove(min(near)[1])
    return len(predictions) - len(unused)


def f1(annotators: Iterable[Iterable[int]], predictions: Iterable[int]) -> float:
    """Precision is against all marks together, and recall is the mean over the annotators."""
    predicted = {0, *predictions}
    marked = [{0, *marks} for marks in annotators]
    precision = count_found(set().union(*marked), predicted) / len(predicted)
    recall = fmean(count_found(marks, predicted) / len(marks) for marks in marked)
    return 2 * precision * recall / (precision + recall)


def read_series(folder: Path) -> Iterator[tuple[str, Values, list[list[int]]]]:
    """The name, values and each annotator's marks of every series that has one dimension."""
    annotations = json.loads((folder / "annotations.json").read_text())
    for path in sorted(folder.glob("*/*.json")):
        first, *others = json.loads(path.read_text())["series"]
        if not others:
            yield path.stem, np.array(first["raw"], float), list(annotations[path.stem].values())


def changes(detector: sw.Transform, values: Values) -> list[int]:
    """Each alarm's row, less its age."""
    out = detector.update_many(values)
    return [int(row - out["age"][row]) for row in np.flatnonzero(out["alarm"] == 1)]
