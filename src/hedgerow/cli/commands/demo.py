from typing import TYPE_CHECKING

from hedgerow.cli.printing import print_table, print_text

if TYPE_CHECKING:
    from hedgerow.core.types import Array
    from hedgerow.estimators.prediction import Prediction

_ALPHA = {"malignant": 0.02, "benign": 0.05}
_MEANINGS = {0: "unlike either class: look closer", 1: "one answer", 2: "cannot tell: ask a person"}


def demo() -> None:
    """Run the main job on a real table, and explain it."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.model_selection import train_test_split

    from hedgerow import ConformalForestClassifier
    from hedgerow.cli.statements import print_evaluation, print_promises
    from hedgerow.metrics.evaluation import evaluate

    table = load_breast_cancer()
    labels = table.target_names[table.target]
    X, X_new, y, y_new = train_test_split(table.data, labels, test_size=0.3, stratify=labels, random_state=0)
    print_text(
        f"The Wisconsin breast cancer table, which comes with scikit-learn, has {table.data.shape[1]} measurements of "
        f"each of {len(labels)} tumours. Instead of one guess for a tumour, hedgerow gives the set of labels that it "
        "cannot rule out. You choose how often a set may miss, for each class: that share is called alpha."
    )

    _step(f"1. Fit on {len(y)} tumours. A missed cancer is the worse error, so it gets the smaller alpha.")
    model = ConformalForestClassifier(alpha=_ALPHA, random_state=0).fit(X, y)
    print_promises(model)

    _step(
        f"2. Predict the other {len(y_new)}. A label is in the set when its p-value is above its alpha. Some examples:"
    )
    _print_examples(model.assess(X_new), y_new)

    _step("3. Check the promises against the true labels. On so few rows, the error strays from alpha by chance.")
    print_evaluation(evaluate(model, X_new, y_new))

    _step("Now with a table of your own:")
    print_text("  hedgerow fit train.csv --target label -o model.hedgerow")
    print_text("  hedgerow predict model.hedgerow new.csv")
    print_text("  hedgerow evaluate model.hedgerow test.csv")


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
