"""Keeps a River model for each weather station, which predicts the dew point and then learns.

Usage: python river_per_key.py WEATHER.csv PREDICTIONS.csv STORE

Kill it at any moment and run it again: the predictions are those of an unbroken run.
"""

import sys
from typing import Any

from river import compose, linear_model, preprocessing

import stillwell as sw

FEATURES = ("temp", "humid")


def new_model() -> Any:
    return compose.Pipeline(preprocessing.StandardScaler(), linear_model.LinearRegression())


@sw.stateful_map(state=new_model, output={"prediction": float}, allow_pickle=True)
def predict(model: Any, row: sw.Row) -> dict[str, float]:
    features = {name: row[name] for name in FEATURES if row[name] is not None}
    prediction = model.predict_one(features)
    if row["dewp"] is not None:
        model.learn_one(features, row["dewp"])
    return {"prediction": prediction}


if __name__ == "__main__":
    weather, output, store = sys.argv[1:]
    with sw.Pipeline(key="origin", stages={"predicted": predict}, store=store) as pipe:
        pipe.run(weather, output, commit_interval="10ms")
