"""The options that describe a model, and the estimator that they stand for."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from hedgerow.cli.options import Alphas, Seed, Threads, parse_alpha, parse_per_class
from hedgerow.core.errors import HedgerowError, note, require
from hedgerow.core.settings import check_level, choice

if TYPE_CHECKING:
    from hedgerow.cli.jobs import Labelled

CLASSIFICATION, REGRESSION = TASKS = ("classification", "regression")
FORESTS = ("default", "breiman", "balanced", "local-clusters")
_TREE_OPTIONS = {
    "trees": "n_estimators",
    "max_features": "max_features",
    "min_leaf": "min_samples_leaf",
    "max_depth": "max_depth",
}
_CLUSTER_OPTIONS = ("clusters", "cluster_column", "majority")
_CLASS_OPTIONS = ("k", "theta", "conditional", "smoothing", *_CLUSTER_OPTIONS)
_MEASURES = (
    "probability, margin, APS, RAPS, rfP, kProx, relProx, numProx, numProxShare, outlier. "
    "For a quantity: scaled, proximity, absolute."
)


def refuse_for_quantity(**given: Any) -> None:
    """Refuse each of these options that was given, since it has a meaning only for classes."""
    for name, value in given.items():
        require(
            value is None or value is False or value == [],
            f"--{name.replace('_', '-')} is for classes, and the target is a quantity.",
        )


def _option(metavar: str, text: str, **limits: Any) -> Any:
    return Option(metavar=metavar, help=text, **limits)


@dataclass(frozen=True)
class ModelOptions:
    """An option that is None was not given, so that one which does not apply can be refused."""

    task: Annotated[str | None, _option("NAME", "classification or regression. Default: as the target looks.")] = None
    alpha: Alphas = None
    measure: Annotated[str | None, _option("NAME", _MEASURES)] = None
    k: Annotated[int | None, Option("--k", metavar="N", min=1, help="Neighbours of kProx and relProx: 10.")] = None
    theta: Annotated[list[str] | None, _option("[LABEL=]X", "The proximity that numProx counts above: 0.1.")] = None
    calibration: Annotated[str, _option("NAME", "auto, proven, split, oob, cross, blocks, transductive or local.")] = (
        "auto"
    )
    conditional: Annotated[
        str | None, _option("POOL", "class: a bound for each; marginal: one in all; clustered: between.")
    ] = None
    smoothing: Annotated[bool, Option("--smoothing", help="Break ties at random, for smaller sets.")] = False
    delta: Annotated[float | None, _option("SHARE", "Bound this very model's error with chance 1 - delta.")] = None
    holdout: Annotated[float | None, _option("SHARE", "The rows held out for calibration: 0.3.")] = None
    folds: Annotated[int | None, _option("N", "The folds of cross calibration: 5.", min=2, max=100)] = None
    segment: Annotated[list[str] | None, _option("COL", "Keep the bound within each of its values. Repeatable.")] = None
    weight: Annotated[str | None, _option("COL", "Make alpha a share of this column's total, not of the rows.")] = None
    time: Annotated[
        str | None, _option("COL", "The column that orders the rows. Default: their order in the table.")
    ] = None
    independent: Annotated[bool, Option("--independent", help="The order of the rows means nothing.")] = False
    scores: Annotated[
        list[str] | None,
        _option("[LABEL=]COL", "Use your own model's scores or predictions, not a forest. Repeatable."),
    ] = None
    forest: Annotated[str, _option("NAME", "default, breiman, balanced or local-clusters.")] = "default"
    trees: Annotated[int | None, _option("N", "The number of trees: 100.", min=1)] = None
    max_features: Annotated[str | None, _option("X", "Columns per split: sqrt, log2, all, a count or a share.")] = None
    min_leaf: Annotated[int | None, _option("N", "The fewest rows in a leaf: 1.", min=1)] = None
    max_depth: Annotated[int | None, _option("N", "The most splits from root to leaf: no limit.", min=1)] = None
    clusters: Annotated[int | None, _option("J", "Clusters in each majority class: by its size.", min=1)] = None
    cluster_column: Annotated[str | None, _option("COL", "Take the clusters from this column.")] = None
    majority: Annotated[list[str] | None, _option("LABEL", "A class to cluster. Repeatable.")] = None
    seed: Seed = 0
    threads: Threads = None

    def check(self) -> None:
        """Refuse what is wrong whatever the table holds. Call it before reading one."""
        from hedgerow.conformal.measures.residuals import RESIDUALS
        from hedgerow.conformal.schemes import find_scheme

        scheme = find_scheme(self.calibration).name
        choice("task", self.task or CLASSIFICATION, TASKS)
        choice("conditional", self.conditional or "class", ("class", "marginal", "clustered"))
        require(self.time is None or not self.independent, "--time and --independent cannot be combined.")
        if self.scores:
            require(self.forest == "default", "--scores and --forest cannot be combined.")
            self._refuse(["holdout"], "a forest: with --scores, every row calibrates")
        if scheme not in ("auto", "proven"):
            self.check_schemes([scheme])
        for name, share in {"delta": self.delta, "holdout": self.holdout}.items():
            if share is not None:
                check_level(share, name)
        require(self.delta is None or not self.smoothing, "--delta and --smoothing cannot be combined.")
        alpha = parse_per_class("--alpha", self.alpha, ())
        for level in alpha.values() if isinstance(alpha, dict) else [] if alpha is None else [alpha]:
            check_level(level)
        if (self.measure or "").lower() not in RESIDUALS:
            self._measure([])
        self._forest(None)

    def check_schemes(self, used: Sequence[str]) -> None:
        """Refuse options for schemes other than those ``used``. Where those depend on the table, pass the model's."""
        for name, scheme in {"holdout": "split", "folds": "cross"}.items():
            if scheme not in used:
                self._refuse([name], f"--calibration {scheme}, and this model is calibrated by {used[0]}")

    def build(self, table: "Labelled") -> Any:
        """The unfitted estimator for a table, which was loaded with this ``cluster_column``."""
        labels = None if table.task == REGRESSION else table.y.unique().sort().to_list()
        return self.build_for(table.X.native.columns, labels, table)

    def build_for(self, features: list[str], labels: list[str] | None, table: "Labelled | None" = None) -> Any:
        """The same from only the feature names and the different labels. A quantity has None for those."""
        self.check()
        model = self._regressor(features) if labels is None else self._classifier(features, labels, table)
        segments = [self._column("--segment", name, features) for name in self.segment or ()]
        given = {
            "calibration": self.calibration.lower(),
            "alpha": parse_alpha(self.alpha, labels),
            "segments": segments if len(segments) > 1 else next(iter(segments), None),
            "weight": self._column("--weight", self.weight, features),
            "time": False if self.independent else self._column("--time", self.time, features),
            "delta": self.delta,
            "holdout": self.holdout,
            "folds": self.folds,
            "n_jobs": self.threads,
            "random_state": self.seed,
        }
        return model.set_params(**{name: value for name, value in given.items() if value is not None})

    def _classifier(self, features: list[str], labels: list[str], table: "Labelled | None") -> Any:
        from hedgerow import ConformalForestClassifier

        return ConformalForestClassifier(
            self._scores(features, labels, table) if self.scores else self._forest(table and table.clusters),
            self._measure(labels),
            conditional=(self.conditional or "class").lower(),
            smoothing=self.smoothing,
        )

    def _regressor(self, features: list[str]) -> Any:
        from hedgerow import ConformalForestRegressor
        from hedgerow.conformal.measures.residuals import RESIDUALS
        from hedgerow.conformal.schemes import find_scheme

        measure, forest = (self.measure or "scaled").lower(), self.forest.lower()
        refuse_for_quantity(
            **{name: getattr(self, name) for name in _CLASS_OPTIONS},
            **{
                f"measure {self.measure}": measure not in RESIDUALS,
                f"forest {forest}": forest not in ("default", "breiman"),
                f"calibration {self.calibration}": find_scheme(self.calibration).regrows,
            },
        )
        return ConformalForestRegressor(self._predictions(features) if self.scores else self._forest(None), measure)

    def _column(self, option: str, name: str | None, features: list[str]) -> str | None:
        from hedgerow.encoding.names import find_column

        try:
            return None if name is None else find_column(features, name)
        except HedgerowError as error:
            raise HedgerowError(f"{option} must be one of the columns that the model learns from. {error}") from None

    def _score_columns(self, features: list[str], example: str) -> tuple[list[str], list[str]]:
        """What each ``--scores`` is said to hold, or nothing if that is not said; and its column."""
        given = [part for text in self.scores or () for part in ([text] if text in features else text.split(","))]
        pairs = [("", "", text) if text in features else text.rpartition("=") for text in given]
        columns = [str(self._column("--scores", column, features)) for _, _, column in pairs]
        named = [label.strip() for label, _, _ in pairs if label]
        require(len(named) in (0, len(pairs)), f"Give every --scores a label, as in {example}, or none.")
        return named, columns

    def _predictions(self, features: list[str]) -> Any:
        """Which column holds which part of a regressor's prediction: as it is told, or as the names say."""
        from hedgerow.estimators.precomputed import Precomputed, label_columns
        from hedgerow.models.precomputed import GivenEstimates

        named, columns = self._score_columns(features, "lower=q05")
        named = named or (["prediction"] if len(columns) == 1 else label_columns(columns, GivenEstimates.PARTS) or [])
        require(
            len(set(named)) == len(columns) and set(named) in GivenEstimates.FORMS,
            "For a quantity, --scores is one column of predictions; or prediction=COL and spread=COL; or lower=COL and "
            "upper=COL, with or without prediction=COL.",
        )
        return Precomputed(dict(zip(named, columns, strict=True)))

    def _scores(self, features: list[str], labels: list[str], table: "Labelled | None") -> Any:
        """Which column holds which class's score: as it is told, or as the names say, or else in the labels' order."""
        from hedgerow.estimators.precomputed import Precomputed, label_columns, rising_label

        named, columns = self._score_columns(features, "fraud=risk")
        if named:
            return Precomputed(dict(zip(named, columns, strict=True)))
        with suppress(ValueError):
            labels = sorted(labels, key=float)
        whole = len(columns) == len(labels) or (len(columns), len(labels)) == (1, 2)
        require(whole, f"Give --scores for each of the {len(labels)} classes, or once if there are two.")
        owners = label_columns(columns, labels)
        if owners is None and len(columns) == 1 and table is not None:
            owners = [rising_label(table.X, columns[0], table.y)]
            note(f"Column {columns[0]!r} rises with class {owners[0]!r}, so it is taken for that class's score.")
        return Precomputed(dict(zip(owners or labels[-len(columns) :], columns, strict=True)))

    def _measure(self, labels: list[str]) -> Any:
        from hedgerow.conformal.measures import MEASURES, resolve_measure

        measure = resolve_measure(self.measure or "probability")
        for name, value in {"k": self.k, "theta": parse_per_class("--theta", self.theta, labels)}.items():
            if name not in measure.get_params():
                takers = [title for title, kind in MEASURES.items() if name in kind().get_params()]
                self._refuse([name], f"--measure {' or '.join(takers)}")
            elif value is not None:
                measure.set_params(**{name: value})
        return measure

    def _forest(self, given_clusters: Any) -> Any:
        from hedgerow import LocalClusters, RandomForest

        kind, scheme = choice("forest", self.forest, FORESTS), self.calibration.lower()
        if kind != "local-clusters" and scheme != "local":
            self._refuse(_CLUSTER_OPTIONS, "--forest local-clusters or --calibration local")
            # Transductive calibration has no use for the default forest, and grows a balanced one in its place.
            if kind == "default" and scheme != "transductive":
                self._refuse(_TREE_OPTIONS, "--forest breiman, balanced or local-clusters")
                return None
        sizes = {setting: getattr(self, name) for name, setting in _TREE_OPTIONS.items() if getattr(self, name)}
        if self.max_features is not None:
            sizes["max_features"] = _parse_max_features(self.max_features)
        trees = RandomForest(balanced=kind != "breiman", **sizes)
        trees.learner()
        if kind != "local-clusters" and scheme != "local":
            return trees
        require(None in (self.clusters, self.cluster_column), "--clusters and --cluster-column cannot be combined.")
        return LocalClusters(self.clusters, clusters=given_clusters, majority=self.majority or None, forest=trees)

    def _refuse(self, names: Iterable[str], needed: str) -> None:
        for name in names:
            require(getattr(self, name) in (None, []), f"--{name.replace('_', '-')} applies only with {needed}.")


def _parse_max_features(text: str) -> int | float | str | None:
    if text.lower() in ("sqrt", "log2", "all"):
        return None if text.lower() == "all" else text.lower()
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise HedgerowError(
            f"--max-features {text!r} is not allowed: give sqrt, log2, all, a count or a share."
        ) from None
