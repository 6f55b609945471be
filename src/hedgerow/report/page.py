"""One HTML page about a model's results on labelled rows. It needs no other file, no script and no network."""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

import hedgerow
from hedgerow.analysis.labelling import least_credible
from hedgerow.core.errors import collected_notes, require
from hedgerow.core.types import Floats, Ints
from hedgerow.core.wording import quantity
from hedgerow.encoding.frames import take_rows
from hedgerow.estimators.conformal import as_model
from hedgerow.estimators.interval_model import IntervalModel
from hedgerow.estimators.prediction import Intervals, Prediction
from hedgerow.estimators.set_model import SetModel
from hedgerow.metrics.evaluation import Evaluation
from hedgerow.metrics.rates import ErrorRate
from hedgerow.metrics.regression import IntervalEvaluation, as_regressor
from hedgerow.report import interval_plots, plots
from hedgerow.report.answer import Answer, always_in, named
from hedgerow.report.review import checks_of, columns_of, facts_of, periods_of
from hedgerow.report.style import save_plot
from hedgerow.report.workload import Workload
from hedgerow.tables.atomic import FilePath, whole_file

_LISTED_ROWS = 10
_LEVELS = (0.2, 0.1, 0.05, 0.02, 0.01)
_BUDGETS = (0.01, 0.05, 0.1, 0.25, 0.5)


def write_report(
    model: Any,
    prediction: Any,
    codes: Any,
    path: FilePath,
    *,
    inputs: Iterable[FilePath] = (),
    title: str = "Model report",
    groups: Any = None,
    review_chance: Any = None,
    other_levels: Sequence[Intervals] = (),
    facts: Iterable[tuple[str, str]] = (),
    seen_rows: int | None = None,
    positions: Any = None,
) -> None:
    """Write one HTML page about a model's results on labelled rows that it has not seen.

    Parameters
    ----------
    model : ConformalForestClassifier or ConformalForestRegressor
        A fitted model, or a pipeline or search that ends in one.
    prediction : Prediction or Intervals
        The result of ``model.assess``.
    codes : array-like of shape (rows,)
        Each row's true class, as its position in ``classes_``; for a regressor, its true value.
    path : str or path
        The page, which is written whole or not at all.
    inputs : iterable of paths
        Files that must not be overwritten.
    title : str, default="Model report"
    groups : array-like of shape (rows,), optional
        Rows that share a value, such as those of one customer, count as one.
    review_chance : float or array-like of shape (rows,), optional
        Each row's chance of getting a label, if only some rows got one. ``triage`` records it.
    other_levels : sequence of Intervals
        For a regressor: ``assess`` of the same rows at other alphas, for a table of what a stricter limit costs.
    facts : iterable of (str, str)
        Lines to add to those about the model and its data, such as ``("Tested on", "claims-2025.csv")``.
    seen_rows : int, optional
        How many of the rows the model has seen, if that was checked.
    positions : array-like of shape (rows,), optional
        Where the rows stand in their table, if they are only some of it.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, label_codes, make_waveform, write_report
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> write_report(model, model.assess(X[400:]), label_codes(model.classes_, y[400:]), "report.html")
    """
    model, by_rows = as_model(model), groups is None and review_chance is None
    kind: Any
    if isinstance(model, SetModel):
        require(isinstance(prediction, Prediction), "give the result of the model's assess as the prediction")
        require(not other_levels, "other_levels is for a regressor: a classifier's page shows all levels as it is")
        name, kind, truth = "page.html", Evaluation, np.asarray(codes)
        known = np.flatnonzero(truth != -1)
    else:
        require(isinstance(prediction, Intervals), "give the result of the model's assess as the prediction")
        name, kind, truth = "intervals.html", IntervalEvaluation, as_regressor(model).fitted_.targets(codes)
        known = np.flatnonzero(~np.isnan(truth))
    evaluation = kind.of(model, prediction, truth, groups, review_chance)
    numbers = 1 + (np.arange(len(truth)) if positions is None else np.asarray(positions))

    def evaluate(rows: Ints, answers: Any = prediction) -> Any:
        own = (each if each is None or np.isscalar(each) else take_rows(each, rows) for each in (groups, review_chance))
        with collected_notes():  # The whole has given them.
            return kind.of(model, answers.take(rows), truth[rows], *own)

    if isinstance(model, SetModel):
        levels = {alpha: evaluate(known, replace(prediction, alphas=model.alphas(alpha))) for alpha in _LEVELS}
        content = _on_sets(model, evaluation, prediction.take(known), truth[known], numbers[known]) | {"levels": levels}
    else:
        others = [evaluate(known, each) for each in other_levels]
        content = _on_intervals(as_regressor(model), [evaluation, *others], prediction, truth, numbers)
    content |= {
        "facts": facts_of(model, prediction, facts),
        "columns": columns_of(model),
        "checks": checks_of(model, prediction, len(truth), seen_rows),
        "periods": periods_of(prediction.days, numbers, known, evaluate),
    }
    write_page(name, path, inputs, title=title, by_rows=by_rows, **content)


def write_page(name: str, path: FilePath, inputs: Iterable[FilePath], **content: Any) -> None:
    """Fill in the template of that name, and write it whole or not at all."""
    page = _template(name).render(version=hedgerow.__version__, **content)
    with whole_file(path, inputs=inputs) as file:
        file.write(page.encode(errors="replace"))


def _on_sets(
    model: SetModel, evaluation: Evaluation, prediction: Prediction, codes: Ints, numbers: Ints
) -> dict[str, Any]:
    promises = model.guarantees(dict(zip(model.classes_.tolist(), prediction.alphas.tolist(), strict=True)))
    wanted = _cases(model, always_in(promises, model.smoothing))
    answer = Answer.of(evaluation, promises, model.smoothing, wanted[0])
    workload = Workload.of(prediction, codes, wanted)
    figures = {
        "calibration": inline_plot(lambda ax: plots.plot_calibration(prediction, codes, ax)),
        "composition": inline_plot(lambda ax: plots.plot_set_composition(prediction, ax)),
        "confidence": inline_plot(lambda ax: plots.plot_confidence(prediction, codes, ax)),
    }
    if workload.cases:
        figures["load"] = inline_plot(lambda ax: plots.plot_review_load(prediction, codes, ax, wanted=wanted))
    return {
        "evaluation": evaluation,
        "promises": promises,
        "answer": answer,
        "rare_label": wanted[0],
        "scale": _scale(evaluation.classes.values()),
        "workload": workload,
        "budgets": _BUDGETS,
        "figures": figures,
        "oddest": _oddest(prediction, codes, numbers),
    }


def _on_intervals(
    model: IntervalModel,
    levels: list[IntervalEvaluation],
    intervals: Intervals,
    values: Floats,
    numbers: Ints,
) -> dict[str, Any]:
    evaluation, *others = levels
    baseline = float(np.ptp(np.nanquantile(values, [intervals.alpha / 2, 1 - intervals.alpha / 2])))
    promises, overall = model.guarantees(intervals.alpha), evaluation.overall
    drawings = {
        "intervals": partial(interval_plots.plot_intervals, intervals, values),
        "by_width": partial(interval_plots.plot_misses_by_width, intervals, values),
        "widths": partial(interval_plots.plot_widths, intervals),
        "by_order": partial(interval_plots.plot_misses_by_order, intervals, values),
    }
    by_alpha = {each.overall.alpha: each.overall for each in (*others, evaluation)}
    beyond = np.fmax(intervals.lower - values, values - intervals.upper)
    furthest = [row for row in np.argsort(-beyond, kind="stable")[:_LISTED_ROWS] if beyond[row] > 0]
    columns = {"truth": values, "prediction": intervals.prediction, "lower": intervals.lower, "upper": intervals.upper}
    return {
        "evaluation": evaluation,
        "promises": promises,
        "answer": Answer.of_intervals(evaluation, next(iter(promises.values())), baseline),
        "target": model.metadata.get("target"),
        "scale": _scale([overall, *evaluation.segments.values()]),
        "baseline": baseline,
        "figures": {name: inline_plot(draw) for name, draw in drawings.items() if overall.infinite < 1},
        "levels": [by_alpha[alpha] for alpha in sorted(by_alpha, reverse=True)],
        "furthest": [{"number": numbers[row]} | {name: own[row] for name, own in columns.items()} for row in furthest],
    }


def _scale(rates: Iterable[ErrorRate]) -> float:
    """The share at the right end of the tables' little charts."""
    return min(1, max(max(2 * rate.alpha, 1.25 * rate.error if rate.error >= 0 else 0) for rate in rates))


def _cases(model: SetModel, always_in: list[Any]) -> list[Any]:
    """The labels to catch, the rarest first: all beside a majority class or, where there is none, only the rarest."""
    counts = model.class_ratio_
    rarer = [label for label in model.classes_[np.argsort(counts, kind="stable")].tolist() if label in model.wanted_]
    # A class that is in every set would make every row a suspect.
    usable = [label for label in rarer if label not in always_in] or rarer
    return usable if model.wanted is not None or 2 * counts.max() > counts.sum() else usable[:1]


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hedgerow.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"share": _share, "level": lambda share: f"{100 * share:.4g}%", "whole": "{:,.0f}".format}
    environment.filters |= {"named": named, "quantity": lambda *given: quantity(*given).replace("-", "\N{MINUS SIGN}")}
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
    rows = least_credible(prediction, _LISTED_ROWS)
    few = prediction.take(rows)
    return [
        {"number": numbers[row], "truth": prediction.classes[codes[row]], "best": best, "credibility": p.max()}
        for row, best, p in zip(rows, few.labels, few.p, strict=True)
        if p.max() < 1
    ]
