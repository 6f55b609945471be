from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from hedgerow.cli.model_options import REGRESSION, ModelOptions
from hedgerow.cli.options import DataPath, Roles, TrainingFileOptions
from hedgerow.cli.printing import level, percent, print_table, print_text
from hedgerow.core.errors import require
from hedgerow.core.settings import check_level
from hedgerow.tables.atomic import PICTURE_FORMATS, check_output, whole_file

if TYPE_CHECKING:
    import polars as pl

    from hedgerow.analysis.comparison import Comparison, Method
    from hedgerow.analysis.splits import Split
    from hedgerow.cli.jobs import Labelled

_MEASURES = ("rfP", "kProx", "relProx", "numProx", "numProxShare")
_REPEATS, _SLOW_TEST_ROWS = 10, 200
_DEFINITE = ("single", "corr+", "corr-", "err", "acc", "tpr", "tnr", "prec", "tna")
_FORCED = ("recall", "precision", "F", "G-mean", "AUC", "rank AUC")


@dataclass(frozen=True)
class ComparedModels(ModelOptions):
    """The options of ``fit``, with several measures and levels, and the papers' method where none is named."""

    alpha: Annotated[
        list[float] | None, Option(metavar="SHARE", help="A level. Repeatable. Default: 0.01, 0.025, 0.05, 0.1, 0.2.")
    ] = None  # type: ignore[assignment]
    measure: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"Repeatable: probability, outlier, or the default {', '.join(_MEASURES)}."),
    ] = None  # type: ignore[assignment]
    calibration: Annotated[
        str, Option(metavar="NAME", help="split, auto, proven, oob, cross, transductive or local.")
    ] = "split"
    conditional: Annotated[
        str, Option(metavar="POOL", help="class: a bound for each; marginal: one in all, as in the papers.")
    ] = "class"
    forest: Annotated[str, Option(metavar="NAME", help="breiman, balanced, local-clusters or default.")] = "breiman"

    def levels(self) -> list[float]:
        from hedgerow.analysis.comparison import LEVELS

        return sorted({check_level(alpha) for alpha in self.alpha or LEVELS})

    def for_each_measure(self) -> dict[str, ModelOptions]:
        """Checked options for one model at a time. ``--k`` and ``--theta`` go to the measures that have them."""
        from hedgerow.conformal.measures import resolve_measure

        measures = [resolve_measure(name) for name in self.measure or _MEASURES]
        taken = {setting for measure in measures for setting in measure.get_params()}
        each = {}
        for measure in measures:
            # A setting that no measure takes stays, for ``check`` to refuse.
            settings: dict[str, Any] = vars(self) | dict.fromkeys(taken - set(measure.get_params()))
            # At the smallest level, a model names every class that has too few rows for some level.
            settings |= {"measure": measure.title, "alpha": [str(self.levels()[0])]}
            each[measure.title] = ModelOptions(**settings)
            each[measure.title].check()
        return each


@dataclass(frozen=True)
class Protocol:
    """How the methods are tested."""

    positive: Annotated[str | None, Option(metavar="LABEL", help="The positive class: the rarest.")] = None
    credibility: Annotated[float, Option(metavar="P", help="A definite prediction's p-value is above this.")] = 0.05
    online: Annotated[bool, Option("--online", help="Learn each test row's label before predicting the next.")] = False
    repeats: Annotated[
        int | None, Option(metavar="N", min=1, help=f"Random splits: {_REPEATS}; 1 if online, transductive or local.")
    ] = None
    test_share: Annotated[float, Option(metavar="SHARE", help="The rows that each split tests on.")] = 0.3
    test_rows: Annotated[
        int | None,
        Option(
            metavar="N", min=1, help=f"Sample this many of them: {_SLOW_TEST_ROWS} if online, transductive or local."
        ),
    ] = None

    def splits(self, table: "Labelled", options: ComparedModels) -> "list[Split]":
        from hedgerow.analysis.splits import random_splits
        from hedgerow.conformal.schemes import find_scheme

        slow = self.online or find_scheme(options.calibration).regrows
        settings: dict[str, Any] = {} if options.holdout is None else {"holdout": options.holdout}
        settings |= {"test_share": self.test_share, "groups": table.groups, "random_state": options.seed}
        splits = random_splits(table.y, self.repeats or (1 if slow else _REPEATS), **settings)
        most = self.test_rows or (_SLOW_TEST_ROWS if slow else None)
        return splits if most is None else [split.sampled(table.y, most, not self.online) for split in splits]


def compare(
    data: DataPath,
    roles: Roles,
    protocol: Protocol,
    options: ComparedModels,
    reading: TrainingFileOptions,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write the figures as a table; - is CSV on stdout.")
    ] = None,
    plot: Annotated[str | None, Option(metavar="FILE", help="Draw them in a .png, .svg or .pdf file.")] = None,
) -> None:
    """Compare measures over repeated splits, beside the default model and a plain forest."""
    from hedgerow.analysis.comparison import compare
    from hedgerow.analysis.definite import check_credibility
    from hedgerow.cli.jobs import read_training
    from hedgerow.tables.writing import check_destination, write_batches

    check_destination(output, [data])
    check_output(plot, PICTURE_FORMATS, [data])
    check_credibility(protocol.credibility)
    levels, measures = options.levels(), options.for_each_measure()
    table = read_training(data, reading.read_options(), roles, options.task, options.cluster_column)
    require(
        table.task != REGRESSION, "'compare' is for classes, and the target is a quantity: use 'fit' and 'evaluate'."
    )
    methods, splits = _methods(measures, options, table), protocol.splits(table, options)
    comparison = compare(
        methods, table.X, table.y, splits, positive=protocol.positive, groups=table.groups, online=protocol.online
    )
    figures = comparison.table(levels, protocol.credibility)
    if output != "-":
        _print_figures(comparison, figures, splits)
    if output is not None:
        write_batches([figures], output, inputs=[data])
    if plot is not None:
        from hedgerow.report.comparison import comparison_figure

        picture = comparison_figure(comparison, figures, levels[len(levels) // 2] if protocol.online else None)
        with whole_file(plot, inputs=[data]) as file:
            picture.savefig(file, format=plot.lower().rpartition(".")[2])


def _methods(measures: dict[str, ModelOptions], options: ComparedModels, table: "Labelled") -> "dict[str, Method]":
    from hedgerow import ConformalForestClassifier, RandomForest

    models = {name: each.build(table) for name, each in measures.items()}
    first = next(iter(models.values()))
    # The plain forest has the compared forest's size and shape, whether or not clusters are wrapped around that.
    trees = getattr(first.forest, "forest", first.forest) or RandomForest()
    plain = RandomForest(**trees.get_params() | {"balanced": False, "n_jobs": first.n_jobs})
    default = ConformalForestClassifier(alpha=options.levels()[0], n_jobs=first.n_jobs)
    return {**models, "default": default, "plain forest": plain}


def _print_figures(comparison: "Comparison", figures: "pl.DataFrame", splits: "list[Split]") -> None:
    def show(title: str, columns: Any, by_level: bool = True) -> None:
        print_text()
        print_text(title)
        rows = figures if by_level else figures.unique("method", keep="first", maintain_order=True)
        print_table(
            ["method", *["alpha"] * by_level, *(name.replace("error_", "error in ", 1) for name in columns)],
            (
                [method, *["-" if alpha is None else level(alpha)] * by_level, *map(percent, shares)]
                for method, alpha, *shares in rows.select("method", "alpha", *columns).iter_rows()
            ),
        )

    count, rows = len(splits), round(sum(len(split.test) for split in splits) / len(splits))
    runs = "One split" if count == 1 else f"Means over {count} splits"
    sampled = "" if splits[0].weights is None else ", sampled by class and reweighted"
    print_text(f"{runs} with {rows:,} test rows{sampled}. The positive class is {comparison.positive}.")
    print_text("'default' is the model that 'hedgerow fit' makes without options.")
    print_text("The splits are random, which flatters rows in time order: try those with 'hedgerow backtest'.")
    show("Definite predictions (one label, credible enough):", _DEFINITE)
    errors = [name for name in figures.columns if name.startswith("error")]
    show("Sets that hold only the true label (favourite), and sets that lack it (error):", ["favourite", *errors])
    show("Forced predictions (the largest p-value):", _FORCED, by_level=False)
