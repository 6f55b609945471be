"""Say in plain words what a model promises."""

from typing import TYPE_CHECKING, Any

from hedgerow.cli.printing import level, print_table, print_text

if TYPE_CHECKING:
    from hedgerow import ConformalForestClassifier
    from hedgerow.conformal.guarantees import Guarantee

_SCHEMES = {"split": "held out", "oob": "out of bag", "cross": "in folds"}


def print_promises(model: "ConformalForestClassifier") -> None:
    """A table of the classes, then the promises."""
    rows = [
        (
            label,
            f"{count:,}",
            f"{promise.calibration_rows:,}",
            _SCHEMES.get(promise.scheme, promise.scheme),
            level(promise.alpha),
            "-" if promise.bound is None or promise.conditional == "marginal" else level(promise.bound),
        )
        for (label, promise), count in zip(model.guarantees_.items(), model.class_counts_, strict=True)
    ]
    print_table(("class", "rows", "calibration rows", "calibrated", "alpha", "proven bound"), rows)
    print_text()
    for sentence in promise_sentences(model):
        print_text(sentence)


def promise_sentences(model: "ConformalForestClassifier") -> list[str]:
    """What is promised, on which conditions, and what is not."""
    promises = model.guarantees_
    loosest = max(promises.values(), key=lambda promise: promise.alpha)
    sentences = ["A row is missed when its prediction set lacks its true label."]
    if loosest.conditional == "marginal":
        sentences += [
            f"All rows together: {_promise(loosest)}",
            "Nothing is promised for any one class: a rare class may be missed most of the time.",
        ]
    alike: dict[str, list[Any]] = {}
    for label, promise in promises.items():
        own = [] if promise.conditional == "marginal" else [_promise(promise)]
        if words := _with_shortfall(promise, model.smoothing, own):
            alike.setdefault(words, []).append(label)
    sentences += [f"{_name_classes(labels)}: {words}" for words, labels in alike.items()]
    if loosest.bound is not None:
        sentences += _conditions(model, loosest)
    if model.calibration_.keeps_rows:
        sentences.append(
            "The model file holds the training rows, which this calibration needs: guard it as you do them."
        )
    return sentences


def _name_classes(labels: list[Any]) -> str:
    from hedgerow.encoding.names import listed

    return f"{'Class' if len(labels) == 1 else 'Each of the classes'} {listed(labels)}"


def _promise(promise: "Guarantee") -> str:
    alpha = level(promise.alpha)
    if promise.bound is None:
        return f"no bound. The aim is to miss {alpha} of rows, but this calibration may miss far more."
    if promise.delta is not None:
        chance = level(1 - promise.delta)
        return f"with probability {chance}, this very model misses at most {alpha} of rows. This is proven."
    if promise.bound <= promise.alpha:
        return f"on average, at most {alpha} of rows are missed. This is proven."
    return f"in practice, about {alpha} of rows or fewer are missed. What is proven is at most {level(promise.bound)}."


def _with_shortfall(promise: "Guarantee", smoothing: bool, own: list[str]) -> str:
    """A class's ``own`` promise, amended if it has too few calibration rows anywhere."""
    from hedgerow.encoding.names import listed

    pools = promise.segments or {"": promise}
    short = [name for name, pool in pools.items() if pool.calibration_rows < pool.rows_needed]
    if not short:
        return " ".join(own)
    need = f"alpha {level(promise.alpha)} needs {promise.rows_needed:,}"
    result = "it is left out of a set only at random" if smoothing else "it is in every set, which says nothing"
    if promise.segments:
        return " ".join([*own, f"In segment(s) {listed(short)} it has too few calibration rows ({need}), so {result}."])
    if own and smoothing:
        return f"{own[0]} It has too few calibration rows ({need}), so {result}."
    # A label that is in every set is never missed, whatever the scheme.
    return f"too few calibration rows ({need}), so {result}."


def _conditions(model: "ConformalForestClassifier", promise: "Guarantee") -> list[str]:
    drawn = "This holds for new rows drawn like the training rows"
    sentences = [f"{drawn}." if promise.conditional == "marginal" else f"{drawn}, even if the classes' shares change."]
    if promise.segments:
        sentences.append(
            f"It also holds within each of the {len(promise.segments):,} values of column {model.segments!r}. "
            "A row with a new value there gets every label."
        )
    if model.fitted_.grouped:
        column = f" (column {model.metadata['group']!r})" if "group" in model.metadata else ""
        sentences.append(f"It is for rows of new groups{column}, with each group counting once.")
    return sentences
