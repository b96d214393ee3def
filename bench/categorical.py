"""Compares logistic regression on 10,000 categories with River's, in log loss and in time."""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from river import compose, linear_model, optim, preprocessing

import stillwell as sw
from contest import Side, best_times

CATEGORIES = 10_000
OPTIMIZERS: dict[str, Callable[[], Any]] = {
    "SGD(0.01), the default": lambda: optim.SGD(0.01),
    "SGD(0.1)": lambda: optim.SGD(0.1),
    "AdaGrad(0.1)": lambda: optim.AdaGrad(0.1),
    "AdaGrad(0.5)": lambda: optim.AdaGrad(0.5),
}


def payments(rows: int) -> pd.DataFrame:
    """Merchants have Zipf frequencies, and each has its own effect on the log odds."""
    random = np.random.default_rng(0)
    shares = 1 / np.arange(1, CATEGORIES + 1)
    merchant = random.choice(CATEGORIES, rows, p=shares / shares.sum())
    amount = random.normal(size=rows)
    log_odds = -2 + amount + random.normal(0, 1.5, CATEGORIES)[merchant]
    fraud = random.random(rows) < 1 / (1 + np.exp(-log_odds))
    return pd.DataFrame({"amount": amount, "merchant": [f"m{i}" for i in merchant], "fraud": fraud})


def ours(frame: pd.DataFrame) -> Side:
    def run() -> object:
        stage = sw.LogisticRegression(categorical=["merchant"]).on("amount", target="fraud")
        with sw.Pipeline(stages={"risk": stage}, workers=1) as pipe:
            return pipe.process(frame)["risk_prediction"]

    return Side(run, len(frame))


def progressive(model: Any, rows: list[Any]) -> list[float]:
    predictions = []
    for x, y in rows:
        predictions.append(model.predict_proba_one(x)[True])
        model.learn_one(x, y)
    return predictions


def rivers(frame: pd.DataFrame, optimizer: str) -> Side:
    """River's fastest form: the rows are one-hot dicts already, and need no scaler."""
    rows = [({"amount": a, m: 1}, y) for a, m, y in frame.itertuples(index=False)]

    def run() -> list[float]:
        return progressive(linear_model.LogisticRegression(OPTIMIZERS[optimizer]()), rows)

    return Side(run, len(frame))


def rivers_pipeline(frame: pd.DataFrame) -> Side:
    """The same work as ours: River encodes the category and scales the number too."""
    rows = [({"amount": a, "merchant": m}, y) for a, m, y in frame.itertuples(index=False)]

    def run() -> list[float]:
        scaled = compose.Select("amount") | preprocessing.StandardScaler()
        encoded = compose.Select("merchant") | preprocessing.OneHotEncoder(drop_zeros=True)
        return progressive((scaled + encoded) | linear_model.LogisticRegression(), rows)

    return Side(run, len(frame))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    frame = payments(options.rows)
    sides = {"Stillwell": ours(frame), "River, with its encoder and scaler": rivers_pipeline(frame)}
    sides |= {f"River on encoded rows, {it}": rivers(frame, it) for it in OPTIMIZERS}
    times = best_times(list(sides.values()), options.repeats)
    print("| Model | Log loss | ns a row | Ratio |\n|---|---|---|---|")
    for (name, side), time in zip(sides.items(), times, strict=True):
        predicted = np.asarray(side.run())
        loss = -np.log(np.where(frame["fraud"], predicted, 1 - predicted)).mean()
        print(f"| {name} | {loss:.4f} | {time:,.0f} | {time / times[0]:,.1f}x |")


if __name__ == "__main__":
    main()
