"""One HTML page about a model's results on labelled rows. It needs no other file, no script and no network."""

import io
from collections.abc import Callable, Iterable
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

import hedgerow
from hedgerow.analysis.labelling import least_credible
from hedgerow.core.types import Ints
from hedgerow.estimators.classifier import ConformalForestClassifier, as_classifier
from hedgerow.estimators.prediction import Prediction
from hedgerow.metrics.evaluation import Evaluation
from hedgerow.report import plots
from hedgerow.report.answer import Answer, named
from hedgerow.report.style import save_plot
from hedgerow.report.workload import Workload
from hedgerow.tables.atomic import FilePath, whole_file

_LEAST_CREDIBLE = 10
_BUDGETS = (0.01, 0.05, 0.1, 0.25, 0.5)


def write_report(
    model: Any,
    prediction: Prediction,
    codes: Ints,
    path: FilePath,
    *,
    inputs: Iterable[FilePath] = (),
    title: str = "Model report",
    groups: Any = None,
    review_chance: Any = None,
) -> None:
    """Write one HTML page about a model's results on labelled rows that it has not seen.

    Parameters
    ----------
    model : ConformalForestClassifier
        A fitted model, or a pipeline or search that ends in one.
    prediction : Prediction
        The result of ``model.assess``.
    codes : ndarray of int, of shape (rows,)
        Each row's true class, as its position in ``classes_``.
    path : str or path
        The page, which is written whole or not at all.
    inputs : iterable of paths
        Files that must not be overwritten.
    title : str, default="Model report"
    groups : array-like of shape (rows,), optional
        Rows that share a value, such as those of one customer, count as one.
    review_chance : float or array-like of shape (rows,), optional
        Each row's chance of getting a label, if only some rows got one. ``triage`` records it.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, label_codes, make_waveform, write_report
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> write_report(model, model.assess(X[400:]), label_codes(model.classes_, y[400:]), "report.html")
    """
    model, codes = as_classifier(model), np.asarray(codes)
    evaluation = Evaluation.of(model, prediction, codes, groups, review_chance)
    numbers = np.flatnonzero(codes >= 0)
    prediction, codes = prediction.take(numbers), codes[numbers]
    promises = model.guarantees(dict(zip(model.classes_.tolist(), prediction.alphas.tolist(), strict=True)))
    answer = Answer.of(evaluation, promises, model.smoothing)
    wanted = _cases(model, answer.always_in)
    workload = Workload.of(prediction, codes, wanted)
    figures = {
        "calibration": inline_plot(lambda ax: plots.plot_calibration(prediction, codes, ax)),
        "composition": inline_plot(lambda ax: plots.plot_set_composition(prediction, ax)),
        "confidence": inline_plot(lambda ax: plots.plot_confidence(prediction, codes, ax)),
    }
    if workload.cases:
        figures["load"] = inline_plot(lambda ax: plots.plot_review_load(prediction, codes, ax, wanted=wanted))
    page = template("page.html").render(
        title=title,
        version=hedgerow.__version__,
        evaluation=evaluation,
        promises=promises,
        answer=answer,
        rare_label=wanted[0],
        scale=min(
            1,
            max(2 * prediction.alphas.max(), *(1.25 * c.error for c in evaluation.classes.values() if c.error >= 0), 0),
        ),
        workload=workload,
        budgets=_BUDGETS,
        figures=figures,
        oddest=_oddest(prediction, codes, numbers),
        by_rows=not evaluation.grouped and review_chance is None,
    )
    with whole_file(path, inputs=inputs) as file:
        file.write(page.encode(errors="replace"))


def _cases(model: ConformalForestClassifier, always_in: list[Any]) -> list[Any]:
    """The labels to catch, the rarest first: all beside a majority class or, where there is none, only the rarest."""
    counts = model.class_ratio_
    rarer = [label for label in model.classes_[np.argsort(counts, kind="stable")].tolist() if label in model.wanted_]
    # A class that is in every set would make every row a suspect.
    usable = [label for label in rarer if label not in always_in] or rarer
    return usable if model.wanted is not None or 2 * counts.max() > counts.sum() else usable[:1]


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hedgerow.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"share": _share, "level": lambda share: f"{100 * share:.4g}%", "whole": "{:,.0f}".format}
    environment.filters["named"] = named
    return environment.get_template(name)


def _share(share: float) -> str:
    if np.isnan(share):
        return "\N{EN DASH}"
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def inline_plot(plot: Callable[[Axes], Axes]) -> Markup:
    """A plot as inline SVG. matplotlib escapes its text."""
    file = io.BytesIO()
    save_plot(plot, (4.4, 3.4), file, "svg")
    svg = file.getvalue().decode()
    return Markup(svg[svg.index("<svg") :])


def _oddest(prediction: Prediction, codes: Ints, numbers: Ints) -> list[dict[str, Any]]:
    rows = least_credible(prediction, _LEAST_CREDIBLE)
    few = prediction.take(rows)
    return [
        {"number": numbers[row] + 1, "truth": prediction.classes[codes[row]], "best": best, "credibility": p.max()}
        for row, best, p in zip(rows, few.labels, few.p, strict=True)
        if p.max() < 1
    ]
