"""The scheme that proves alpha itself, and the conditions that it shares with the default's proof."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from hedgerow import (
    ConformalForestClassifier,
    ConformalForestRegressor,
    HedgerowWarning,
    RandomForest,
    load,
    shortlist,
    triage,
)
from hedgerow.conformal.pools.summed import Voting
from hedgerow.core.hashing import uniform_draws
from hedgerow.core.rows import Rows, Sample
from hedgerow.models.trees.learners import BaggedLearner, DefaultLearner

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")


@pytest.fixture
def grown(monkeypatch):
    """Each call that grew bags: its learner, sample, masked rows, forest and masks."""
    grow, calls = BaggedLearner.grow_with_masks, []

    def spy(learner, sample, masked, seed, threads):
        calls.append((learner, sample, masked, *grow(learner, sample, masked, seed, threads)))
        return calls[-1][3:]

    monkeypatch.setattr(BaggedLearner, "grow_with_masks", spy)
    return calls


def overlapping(sizes, seed=0):
    random = np.random.default_rng(seed)
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return random.normal(y[:, None], 1.5, (len(y), 3)), y


def fit(X, y, calibration="proven", seed=0, **settings):
    return ConformalForestClassifier(calibration=calibration, time=False, random_state=seed, **settings).fit(X, y)


def votes(forest, voting, rows, label):
    """Each bag's vote for each row, from the definition."""
    shares = forest.bag_sums(rows, False)[:, :, label] / voting.unit
    odds = [[math.log((h + voting.floor) / (1 + voting.floor - h)) for h in bag] for bag in shares]
    return np.exp((odds - voting.centres[:, [label]]) * voting.slopes[:, [label]])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("forest", [None, RandomForest(12, min_samples_leaf=3)], ids=["default", "breiman"])
def test_the_p_value_is_never_below_the_exact_one_of_a_twin_that_grows_the_imagined_bags(grown, forest, seed):
    X, y = overlapping((50, 20, 12)[: 2 + seed % 2], seed)
    weight = {"weight": 0} if seed % 3 == 0 else {}
    X[:, 0] = np.exp(X[:, 0] / 2)
    model = fit(X[:-4], y[:-4], seed=seed, forest=forest, smoothing=seed > 2, **weight)
    (learner, sample, masked, real, masks), gaps = grown[0], []
    voting = model.calibration_.stages[0].calibrator.pools[0].voting
    for new in X[-4:, None]:
        rows = Rows(np.vstack([sample.rows.values(), new]), sample.rows.categorical)
        ours, draws = (
            model.predict_p(new)[0],
            uniform_draws(Rows(np.float64(np.float32(new)), None), 3, model.fitted_.seed),
        )
        for label in range(sample.n_classes):
            pool = np.flatnonzero((sample.labels == label) & ~sample.anchors)
            cast = votes(real, voting, rows, label)
            own, partial = cast[:, -1].sum(), (cast[:, pool] * masks[:, [list(masked).index(i) for i in pool]]).sum(0)

            # The imagined bags are those that draw the new row, when it is one more row of the class.
            whole = Sample(
                rows, np.append(sample.labels, label), sample.n_classes, anchors=np.append(sample.anchors, False)
            )
            more, left_out = learner.grow_with_masks(whole, np.arange(len(whole)), seed + 100, 1)
            references = whole.anchors[:, None] | (whole.labels[:, None] != np.arange(whole.n_classes))
            scales = Voting.learn(more.bag_sums(rows, False), left_out[:, :, None] & references, voting.unit)
            complete = partial + (votes(more, scales, rows, label) * left_out)[~left_out[:, -1]][:, pool].sum(axis=0)

            amounts = rows.column(0) if weight else np.ones(len(rows))
            u, weights = draws[0, label] if model.smoothing else 1, amounts[pool]
            naive, exact = (
                (weights @ (totals < own) + u * (weights @ (totals == own) + amounts[-1]))
                / (weights.sum() + amounts[-1])
                for totals in (partial, complete)
            )
            assert ours[label] == pytest.approx(naive)
            gaps.append(ours[label] - exact)
    assert min(gaps) > -1e-12 and max(gaps) > 0.01


def mixed_table(rows, seed):
    random = np.random.default_rng(seed)
    words = np.array([a + b + "x" for a in "abcdefghijkl" for b in "mnopqrstuvwxyz"])
    return pd.DataFrame(
        {
            "amount": random.lognormal(size=rows),
            "flag": random.random(rows) < 0.05,
            "shop": random.choice(words, rows),
            "kind": random.choice(words[:8], rows),
            "remark": [" ".join(random.choice(words, 4)) for _ in range(rows)],
        }
    )


def sparse_table(rows, seed):
    return sparse.random_array((rows, 400), density=0.01, rng=seed, format="csr")


@pytest.mark.parametrize("table", [mixed_table, sparse_table])
@pytest.mark.parametrize("case", ["proven", "auto", "three classes", "regression"])
def test_a_bag_knows_nothing_of_a_calibration_row_that_it_left_out(grown, table, case):
    X, y = table(300, 0), overlapping((200, 60, 40) if case == "three classes" else (220, 80))[1]
    y = np.random.default_rng(0).lognormal(size=300) if case == "regression" else y
    kind = ConformalForestRegressor if case == "regression" else ConformalForestClassifier
    model = kind(calibration="proven" if case == "proven" else "auto", time=False, random_state=0).fit(X, y)
    assert all(promise.proven for promise in model.guarantees().values())
    learner, sample, masked, _, masks = grown[0]
    place = np.flatnonzero(~sample.anchors[masked])[0]
    row, probes = masked[place], model.fitted_.rows(table(200, 1))

    def answers(sample):
        forest = learner.grow_with_masks(sample, masked, model.fitted_.seed, 1)[0]
        return (
            forest.signs(probes, forest.n_bags)[0].swapaxes(0, 1)
            if case == "regression"
            else forest.bag_sums(probes, False)
        )

    other = table(1, 2) * 100 if table is sparse_table else table(1, 2).assign(amount=1e6, flag=True)
    joined = model.fitted_.rows(sparse.vstack([X, other]) if table is sparse_table else pd.concat([X, other]))
    places = np.where(np.arange(len(sample)) == row, 300, sample.rows.places())
    same = (answers(sample) == answers(replace(sample, rows=joined.take(places)))).all(axis=(1, 2))
    assert same[masks[:, place]].all() and not same.all()


def test_a_bag_knows_nothing_of_a_group_that_it_left_out_not_even_its_size_or_its_classes(grown):
    X, y = overlapping((1900, 100))
    groups = np.arange(2000) // 10
    model = ConformalForestClassifier(calibration="proven", time=False, random_state=0).fit(X, y, groups)
    assert [promise.scheme for promise in model.guarantees_.values()] == ["proven"] * 2
    learner, sample, masked, forest, masks = grown[0]
    others = np.flatnonzero(sample.groups != sample.groups[masked[0]])
    changed = sample.take(np.append(others, [masked[0]] * 300))
    changed.labels[-300:] = 1
    again = learner.grow_with_masks(changed, masked[:0], model.fitted_.seed, 1)[0]
    same = (forest.bag_sums(sample.rows, False) == again.bag_sums(sample.rows, False)).all(axis=(1, 2))
    assert np.array_equal(same, masks[:, 0])


def test_the_number_of_bags_is_poisson_and_none_leaves_every_label_in():
    X, y = overlapping((40, 20))
    sample = Sample(Rows(X, np.zeros(3, bool)), y, 2, anchors=np.arange(60) < 10)
    counts = [DefaultLearner(9).grow(sample, seed, 1).n_bags for seed in range(150)]
    assert np.mean(counts) == pytest.approx(9, abs=0.8) and np.var(counts) == pytest.approx(9, rel=0.35)
    powerless = [(fit(X, y, seed=seed, forest=RandomForest(1)).predict_p(X) == 1).all() for seed in range(60)]
    assert np.mean(powerless) == pytest.approx(1 / math.e, abs=0.15)


def test_a_row_gets_one_answer_alone_in_a_batch_and_from_a_file(tmp_path):
    X, y = overlapping((300, 60))
    X[:, 2] = X[:, 2] > 0
    model = fit(X[:300], y[:300], segments=2)
    model.save(tmp_path / "model")
    alone = np.vstack([load(tmp_path / "model").predict_p(row[None]) for row in X[300:310]])
    np.testing.assert_array_equal(alone, model.predict_p(X[300:])[:10])


@pytest.mark.parametrize(
    ("sizes", "settings", "schemes"),
    [
        ((300, 40), {}, ["proven", "proven"]),
        ((2500, 40), {}, ["split", "proven"]),
        ((300, 250), {}, ["split", "split"]),
        ((300, 40), {"forest": LogisticRegression()}, ["split", "split"]),
        ((300, 40), {"measure": "margin"}, ["split", "split"]),
        ((300, 40), {"conditional": "marginal"}, ["split", "split"]),
    ],
)
def test_alpha_itself_is_proven_whatever_the_settings(sizes, settings, schemes):
    promises = fit(*overlapping(sizes), **settings).guarantees_
    assert [(own.scheme, own.bound, own.proven) for own in promises.values()] == [(s, 0.05, True) for s in schemes]
    assert schemes[1] == "split" or promises[1].calibration_rows == 40


def test_added_rows_wait_until_they_outnumber_those_of_the_fit():
    (X, y), (more, labels) = overlapping((200, 30)), overlapping((100, 80), 1)
    model = fit(X, y)
    before = model.predict_p(more)
    with pytest.warns(HedgerowWarning, match="once they outnumber"):
        model.add_calibration(more[:20], labels[:20])
    np.testing.assert_array_equal(model.predict_p(more), before)
    with pytest.warns(HedgerowWarning, match="class '0' are kept"):
        model.add_calibration(more[20:], labels[20:])
    assert [own.calibration_rows for own in model.guarantees_.values()] == [160, 80]
    np.testing.assert_allclose(model.predict_p(X)[:, 1] * 81, np.rint(model.predict_p(X)[:, 1] * 81))


def test_twice_alpha_is_called_proven_only_where_its_conditions_hold():
    X, y = overlapping((300, 40))
    default = ConformalForestClassifier(calibration="oob", time=False, random_state=0)

    def proven(model):
        assert model.guarantees_[1].bound == 0.1
        return model.guarantees_[1].proven

    assert proven(default.fit(X, y))
    assert not proven(default.add_calibration(*overlapping((30, 5), 1)))
    assert not proven(default.fit(X[:100], y[:100]))
    assert not proven(default.fit(X, y, np.arange(340) // 2))
    assert not proven(default.fit(X, y, sample_weight=np.arange(340) % 5))
    assert not proven(fit(X, y, "oob", forest=RandomForest(20)))
    assert not proven(fit(X, y, "oob", conditional="marginal"))


def test_triage_calls_its_rates_bounds_only_where_they_are_proven():
    (X, y), new = overlapping((300, 40)), overlapping((90, 10), 1)[0]
    models = [fit(X, y, scheme) for scheme in ("auto", "proven", "split")]
    assert [triage(model, new).basis for model in models] == ["practice", "bound", "bound"]
    assert [triage(model, new, budget=0.5).basis for model in models] == ["practice", "practice", "bound"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"calibration": "split"}, "On average, at most 20.0%"),
        ({"calibration": "proven"}, "In practice, at most about 20.0%"),
        ({"time": 2}, "an estimate, not a bound"),
    ],
)
def test_a_shortlist_calls_its_rate_a_bound_only_where_it_is_proven(settings, said):
    random = np.random.default_rng(0)
    y = random.random(900) < 0.2
    X = random.normal(size=(900, 3)) + np.outer(y, [3, 3, 0])
    model = ConformalForestClassifier(random_state=0, **settings).fit(X[:600], y[:600])
    assert said in str(shortlist(model, X[600:], fdr=0.2))
