"""Stillwell's models beside River's on public data. Each row is predicted, then learnt from."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import NDArray
from river import linear_model, optim, preprocessing, time_series

import public_data
import stillwell as sw

OPTIMIZERS: list[tuple[Any, Any, float]] = [
    ("sgd", optim.SGD, 0.01),
    ("adagrad", optim.AdaGrad, 0.1),
    ("adam", optim.Adam, 0.01),
]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Contest:
    """Both libraries' predictions of the same targets."""

    data: str
    model: str
    settings: str
    targets: Floats
    ours: Floats
    rivers: Floats

    def losses(self, predictions: Floats) -> dict[str, float]:
        """Lower is better in each."""
        if self.model == "logistic_regression":
            likelihoods = np.where(self.targets, predictions, 1 - predictions)
            return {
                "Error rate": np.mean((predictions > 0.5) != self.targets),
                "Log loss": -np.mean(np.log(likelihoods)),
            }
        errors = self.targets - predictions
        return {"MAE": np.mean(np.abs(errors)), "RMSE": np.sqrt(np.mean(errors**2))}


def read(name: str, target: int) -> tuple[Floats, Floats]:
    table = np.loadtxt(public_data.folder("river") / f"{name}.csv.gz", delimiter=",", skiprows=1)
    return np.delete(table, target, axis=1), table[:, target]


def scaled(model: Any) -> Any:
    return preprocessing.StandardScaler() | model


def rivers_predictions(model: Any, features: Floats, targets: Floats, classifies: bool) -> Floats:
    found = []
    for row, target in zip(features.tolist(), targets.tolist(), strict=True):
        x = dict(enumerate(row))
        found.append(model.predict_proba_one(x)[True] if classifies else model.predict_one(x))
        model.learn_one(x, target)
    return np.array(found)


def contests(name: str, target: int, pairs: list[tuple[str, sw.Model, Any]]) -> Iterator[Contest]:
    features, targets = read(name, target)
    for settings, ours, rivers in pairs:
        classifies = isinstance(ours, sw.LogisticRegression)
        yield Contest(
            name,
            ours.description["op"],
            settings,
            targets,
            ours.update_many(features, targets)["prediction"],
            rivers_predictions(rivers, features, targets, classifies),
        )


def descents(ours: Any, rivers: Any) -> list[tuple[str, sw.Model, Any]]:
    return [("defaults", ours(), scaled(rivers()))] + [
        (f"{name}, lr {lr}", ours(name, lr=lr), scaled(rivers(optimizer(lr))))
        for name, optimizer, lr in OPTIMIZERS
    ]


def regression() -> Iterator[Contest]:
    bayesian = linear_model.BayesianLinearRegression
    pairs = [
        *descents(sw.LinearRegression, linear_model.LinearRegression),
        ("defaults", sw.BayesianRegression(), scaled(bayesian())),
        ("defaults, River's unscaled", sw.BayesianRegression(), bayesian()),
        ("beta 1, no intercept", sw.BayesianRegression(beta=1, intercept=False), bayesian()),
    ]
    return contests("trump_approval", 1, pairs)


def classification() -> Iterator[Contest]:
    pairs = descents(sw.LogisticRegression, linear_model.LogisticRegression)
    return contests("phishing", -1, pairs)


def forecasting() -> Iterator[Contest]:
    """River has no default alpha, so it gets ours. The first 13 months are the warm-up."""
    path = public_data.folder("river") / "airline-passengers.csv"
    values = np.loadtxt(path, delimiter=",", skiprows=1, usecols=1)
    seasonal = {"beta": 0.1, "gamma": 0.6, "seasonality": 12}
    choices: dict[str, dict[str, Any]] = {
        "defaults": {},
        "additive": seasonal,
        "multiplicative": seasonal | {"multiplicative": True},
    }
    for name, settings in choices.items():
        ours = sw.HoltWinters(0.3, **settings)
        rivers: Any = time_series.HoltWinters
        model = rivers(ours.description["alpha"], **settings)
        forecasts = []
        for i, value in enumerate(values.tolist()):
            if i >= 13:
                forecasts += model.forecast(1)
            model.learn_one(value)
        found = ours.update_many(values)["forecast"][13:]
        yield Contest("airline", "holt_winters", name, values[13:], found, np.array(forecasts))


def main() -> None:
    columns = ["Data", "Model", "Settings", "Loss", "Stillwell", f"River {version('river')}"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for contest in [*regression(), *classification(), *forecasting()]:
        ours, rivers = contest.losses(contest.ours), contest.losses(contest.rivers)
        cells = [contest.data, f"`{contest.model}`", contest.settings, " / ".join(ours)]
        cells += [" / ".join(f"{loss:.4f}" for loss in side.values()) for side in (ours, rivers)]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
