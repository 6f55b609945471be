"""What the audit runs."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from benchmarks.audit import scenarios
from benchmarks.audit.quantities import quantities, quantity_controls
from benchmarks.audit.scenarios import OVERLAP, Customers, RandomSplit, Simulation
from benchmarks.audit.trials import Case
from benchmarks.tables import MANY_CLASS_TABLES, RARE_EVENT_TABLES, load_table
from hedgerow import LocalClusters, Precomputed, RandomForest, VoteMeasure
from hedgerow.conformal.measures import MEASURES

VOTES = [name for name, measure in MEASURES.items() if issubclass(measure, VoteMeasure)]
POOLS = ("class", "marginal")
WHOLE_TABLES = ("vehicle_claim_fraud", "mammography")
OURS = {
    "default": None,
    "plain": RandomForest(16),
    "balanced": RandomForest(16, balanced=True),
    "local clusters": LocalClusters(forest=RandomForest(16, balanced=True)),
}
UNSTABLE = {"two trees": RandomForest(2, max_features=1), "chaotic": scenarios.ChaoticForest(6, min_samples_leaf=2)}


def our_case(scenario: str, draw: Any, repeats: int, forest: str, measure: str, scheme: str, pool="class", **more):
    settings = {"forest": (OURS | UNSTABLE)[forest], "measure": measure, "calibration": scheme, "conditional": pool}
    return Case(scenario, draw, repeats, forest, settings | more)


def all_cases(folder: Path | None, effort: float = 1.0) -> list[Case]:
    """``effort`` scales the repeats of all but the default and the planted faults."""
    return [
        case if case.is_default or case.fault else replace(case, repeats=max(5, round(case.repeats * effort)))
        for case in (
            *controls(),
            *hard_simulations(),
            *options(),
            *real_tables(folder),
            *every_combination(),
            *quantity_controls(),
            *quantities(folder),
        )
    ]


def controls() -> list[Case]:
    """Models that err too often. The audit must catch every one."""
    return [
        Case("calibrated on its training rows", OVERLAP, 30, "plain", fault="training rows"),
        replace(
            our_case("the printed local procedure", scenarios.ONE_TO_TEN, 150, "local clusters", "kProx", "local"),
            fault="local",
        ),
        replace(
            our_case("groups ignored", Customers(150), 30, "balanced", "probability", "oob", time=False),
            fault="no groups",
        ),
        Case("sets made at 1.2 alpha", OVERLAP, 200, fault="level"),
    ]


def every_combination() -> Iterator[Case]:
    """Every forest, measure, scheme and pool that ``fit`` accepts, on overlapping classes."""
    others = {"scikit-learn": ExtraTreesClassifier(6, min_samples_leaf=2), "logistic": LogisticRegression()}
    frozen = _frozen_models()
    for measure, pool in product(MEASURES, POOLS):
        for forest in OURS:
            bagged = forest != "local clusters"
            schemes = ["split", "cross"] + ["oob"] * (bagged and measure in VOTES)
            for scheme in schemes + ["proven"] * (bagged and measure in ("probability", "rfP") and pool == "class"):
                repeats = {"default": 20, "local clusters": 50}.get(forest, 100) * (2 if scheme == "split" else 1)
                yield our_case("overlap", OVERLAP, repeats, forest, measure, scheme, pool)
            if forest in ("plain", "balanced"):
                yield our_case("overlap", scenarios.SMALL_OVERLAP, 150, forest, measure, "transductive", pool)
        for name, model in (others | frozen).items():
            boosted = name.endswith(("XGBoost", "LightGBM"))
            if (name == "logistic" and measure != "probability") or (boosted and measure == "rfP"):
                continue
            for scheme in ("split",) if name in frozen else ("split", "cross"):
                settings = {"forest": model, "measure": measure, "calibration": scheme, "conditional": pool}
                yield Case("overlap", OVERLAP, 60 if scheme == "split" and name in others else 30, name, settings)


def _frozen_models() -> dict[str, FrozenEstimator]:
    models = {"plain": RandomForest(16), "scikit-learn": RandomForestClassifier(16)}
    if find_spec("imblearn"):
        from imblearn.ensemble import BalancedRandomForestClassifier

        models["imbalanced-learn"] = BalancedRandomForestClassifier(16)
    if find_spec("xgboost"):
        from xgboost import XGBClassifier

        models["XGBoost"] = XGBClassifier(n_estimators=16)
    if find_spec("lightgbm"):
        from lightgbm import LGBMClassifier

        models["LightGBM"] = LGBMClassifier(n_estimators=16, verbose=-1)
    draw = OVERLAP(np.random.default_rng(0))
    return {
        f"frozen {name}": FrozenEstimator(model.set_params(n_jobs=1, random_state=0).fit(draw.X, draw.y))
        for name, model in models.items()
    }


def hard_simulations() -> Iterator[Case]:
    yield Case("overlap", OVERLAP, 200)
    # Large enough for the default to hold out rows of the common class.
    yield Case("a plentiful class", Simulation(scenarios.overlap, (2400, 300), 1000), 200)
    yield Case("many groups", Customers(2800, 3, 2000), 80)
    sources = {name: (draw, {}) for name, draw in scenarios.HARD.items()}
    sources |= {"groups": (Customers(200), {}), "segments": (scenarios.REGIONS, {"segments": 0})}
    for name, (draw, more) in sources.items():
        yield Case(name, draw, 1000 if "rare" in name else 500, settings=more)
        rivals = [("balanced", "probability", scheme) for scheme in ("split", "cross", "oob")]
        rivals += [("plain", "rfP", "oob"), ("plain", "kProx", "cross"), ("balanced", "numProxShare", "split")]
        rivals += [("local clusters", "probability", "split")]
        rivals += [(forest, "probability", "proven") for forest in ("default", *UNSTABLE)]
        if isinstance(draw, Simulation) and not draw.exact:
            rivals += [("plain", "relProx", "split", "marginal"), ("plain", "outlier", "cross", "marginal")]
        yield from (our_case(name, draw, 200, *rival, **more) for rival in rivals)


def options() -> Iterator[Case]:
    """The settings that change what is scored, counted or pooled."""
    money, tail = (
        Simulation(scenarios.amounts, (800, 500), 2000),
        Simulation(scenarios.on_a_circle, (300, 200, *[60] * 8), 60),
    )
    for scheme in ("auto", "proven", "split"):
        for scenario, draw, settings in (
            ("a share of money", money, {"weight": 0}),
            ("sample weights", scenarios.unevenly_weighted, {}),
            ("segments of two columns", Simulation(scenarios.channels, (500, 300), 500), {"segments": [0, 1]}),
            ("sentences", scenarios.messages, {}),
            ("selection on noise", Simulation(scenarios.wide_noise, (120, 80), 100), {"preprocess": SelectKBest(k=5)}),
        ):
            yield Case(scenario, draw, 200, settings=settings | {"calibration": scheme})
    for measure in ("probability", "margin", "APS", "RAPS"):
        yield our_case("ten classes", tail, 100, "balanced", measure, "oob")
        yield our_case("ten classes", tail, 100, "balanced", measure, "split", "clustered")
    scores = Simulation(scenarios.vendor_score, (240, 80))
    for pool in POOLS:
        yield Case("a vendor's score", scores, 500, "precomputed", {"forest": "precomputed", "conditional": pool})
    yield Case("a share of money", money, 500, "precomputed", {"forest": Precomputed({1: 1}), "weight": 0})


def real_tables(folder: Path | None) -> Iterator[Case]:
    """Two tables that scikit-learn ships and, if there is a folder, the benchmarks' tables."""
    tables = {"breast_cancer": load_breast_cancer, "wine": load_wine}
    loaded = {name: load(return_X_y=True, as_frame=True) for name, load in tables.items()}
    loaded |= {name: load_table(name, folder) for name in (RARE_EVENT_TABLES + MANY_CLASS_TABLES if folder else [])}
    for name, (X, y) in loaded.items():
        draw = RandomSplit(X, np.asarray(y), 700)
        yield Case(name, draw, 30 if name in MANY_CLASS_TABLES else 60)
        yield our_case(name, draw, 60, "balanced", "kProx", "split")
        yield our_case(name, draw, 30, "default", "probability", "proven")
        if name in WHOLE_TABLES:
            yield Case(f"{name}, whole", RandomSplit(X, y), 20)
