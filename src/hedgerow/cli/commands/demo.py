from typing import TYPE_CHECKING

from hedgerow.cli.printing import print_table, print_text

if TYPE_CHECKING:
    from hedgerow.core.types import Array
    from hedgerow.estimators.prediction import Prediction

_TRAINING_ROWS, _NEW_ROWS = 40_000, 60_000
_MEANINGS = {0: "unlike either class: look closer", 1: "one answer", 2: "cannot tell: ask a person"}


def demo() -> None:
    """Run the main job on simulated claims, and explain it."""
    from hedgerow import ConformalForestClassifier
    from hedgerow.cli.statements import print_evaluation, print_importances, print_promises
    from hedgerow.metrics.evaluation import evaluate

    (X, y), (X_new, y_new) = _claims(_TRAINING_ROWS, 0), _claims(_NEW_ROWS, 1)
    print_text(
        "These insurance claims are simulated, and about 3% are fraud. Instead of one guess for a claim, hedgerow "
        "gives the set of labels that it cannot rule out. You choose how often a set may miss, for each class: that "
        "share is called alpha."
    )

    _step(f"1. Fit on {len(y):,} claims, and ask to miss at most 5% of each class.")
    model = ConformalForestClassifier(alpha=0.05, calibration="proven", random_state=0).fit(X, y)
    print_importances(model)
    print_promises(model)

    _step(
        f"2. Predict {len(y_new):,} new claims. A label is in the set when its p-value is above alpha. Some examples:"
    )
    _print_examples(model.assess(X_new), y_new)

    _step("3. Check the promises against the true labels. One model's error strays a point or so from alpha by chance.")
    print_evaluation(evaluate(model, X_new, y_new))

    _step("Now with a table of your own:")
    print_text("  hedgerow fit train.csv --target label -o model.hedgerow")
    print_text("  hedgerow predict model.hedgerow new.csv")
    print_text("  hedgerow evaluate model.hedgerow test.csv")


def _claims(rows: int, seed: int) -> "tuple[dict[str, Array], Array]":
    import numpy as np

    random = np.random.default_rng(seed)
    fraud = random.random(rows) < 0.03
    columns: dict[str, Array] = {
        "amount": random.lognormal(7 + 1.1 * fraud, 0.5).round(2),
        "months_insured": random.exponential(60 - 45 * fraud).round(),
        "witness": np.where(random.random(rows) < 0.6 - 0.4 * fraud, "yes", "no"),
        "region": random.choice(["north", "south", "east"], rows),
    }
    return columns, np.where(fraud, "fraud", "ok")


def _step(text: str) -> None:
    print_text()
    print_text(text)
    print_text()


def _print_examples(prediction: "Prediction", truths: "Array") -> None:
    """The first row that has each different set."""
    sets, sizes = prediction.columns(sets_as_text=True)["prediction_set"].tolist(), prediction.sets.sum(axis=1)
    firsts = sorted(map(sets.index, set(sets)), key=lambda row: (sizes[row] != 1, sets[row]))
    print_table(
        ("true label", *(f"p_{label}" for label in prediction.classes), "prediction set", "meaning"),
        [(truths[row], *(f"{p:.3f}" for p in prediction.p[row]), sets[row], _MEANINGS[sizes[row]]) for row in firsts],
    )
