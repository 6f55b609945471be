import copy
import pickle
import uuid
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hedgerow import ConformalForestClassifier, HedgerowError, HedgerowWarning, Precomputed, Tracker, load, triage
from tests.analysis.worlds import CENTRES, draw, fitted

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")


def scored(random, rows, rare=0.2, gap=2.0):
    """A table of a score, an amount and a site, and its labels."""
    y = (random.random(rows) < rare).astype(int)
    return np.column_stack([random.normal(gap * y), random.lognormal(0, 0.5, rows), random.integers(0, 2, rows)]), y


@cache
def given(alpha=0.05, **roles):
    """A model of the scores in the first column."""
    model = ConformalForestClassifier(Precomputed({1: 0}), alpha=alpha, random_state=0, time=False, **roles)
    return model.set_params(check_feed=False).fit(*scored(np.random.default_rng(99), 3000))


def figures(tracker):
    return np.array([[own.labelled, own.miss_rate or 0, own.alpha] for own in tracker.standing.values()])


def play(seed, roles):
    """An adversary sees each set before it picks the label, and then holds that back, repeats it or changes it."""
    random = np.random.default_rng(seed)
    alpha, size, longest = random.choice([0.02, 0.1, 0.3]), random.choice([2, 20]), random.choice([1, 4, 12])
    tracker, rows, waiting, most_waiting, corrected = Tracker(given(alpha, **roles)), {}, {}, 0, 0
    for step in range(120):
        X = scored(random, size)[0]
        X[:, 0] = random.choice([-1, 1], size, p=[0.8, 0.2]) * (3 + step)  # Beyond every earlier score.
        ids = range(step * size, (step + 1) * size)
        for each, row, own in zip(ids, X, tracker.predict_set(X, ids), strict=True):
            chance = random.choice([1, 0.5]) if seed % 2 else 1
            weight = (row[1] if "weight" in roles else 1) / chance
            waiting[each] = step + random.integers(longest), int(own.argmin()), own, weight, chance, row[2]
        most_waiting = max(most_waiting, sum(own[3] for own in waiting.values()))
        due = [each for each in random.permutation(list(waiting)).tolist() if waiting[each][0] <= step]
        rows |= {each: waiting.pop(each)[1:] for each in due}
        for each in random.choice(list(rows), 2).tolist() if rows else ():
            if random.random() < 0.2:
                rows[each], corrected = (1 - rows[each][0], *rows[each][1:]), corrected + rows[each][2]
            due.append(each)
        tracker.learn(due, [rows[each][0] for each in due], [rows[each][3] for each in due] if seed % 2 else None)
        if step % 20 == 19:
            yield tracker, alpha, list(rows.values()), most_waiting, corrected
        if step % 50 == 49:
            tracker.replace_model(given(alpha, **roles))


@pytest.mark.parametrize("roles", [{}, {"weight": 1}, {"segments": 2}])
@pytest.mark.parametrize("seed", range(4))
def test_no_adversary_passes_the_bound(seed, roles):
    for tracker, alpha, rows, most_waiting, corrected in play(seed, roles):
        for label, whole in tracker.standing.items():
            for site, standing in (whole.segments or {None: whole}).items():
                own = [row for row in rows if row[0] == label and site in (None, f"{row[4]:g}")]
                weight, missed = sum(row[2] for row in own), sum(row[2] * ~row[1][label] for row in own)
                if standing.term is not None:
                    assert standing.miss_rate == pytest.approx(missed / weight) and standing.miss_rate <= standing.bound
                if own:
                    # The bound as docs/tracking.md states it, from nothing but the sequence itself.
                    heaviest, ever = max(row[2] for row in rows), weight + corrected
                    limit = 20 * heaviest + 2 * np.sqrt(alpha * ever * heaviest)
                    term = (limit + (1 - alpha) * most_waiting + alpha * corrected) / weight
                    assert missed / weight <= alpha + term and (standing.term or 0) <= term


def test_the_bound_is_nearly_reached_and_tends_to_alpha():
    tracker, terms = Tracker(given()), []
    for step in range(1000):
        tracker.predict_set(np.full((20, 3), -3.0 - step), ids := range(20 * step, 20 * step + 20))
        tracker.learn(ids, [1] * 20)
        terms += [tracker.standing[1].term] if step % 100 == 99 else []
    own = tracker.standing[1]
    assert terms == sorted(terms, reverse=True) and own.bound - 0.003 < own.miss_rate <= own.bound < 0.06


def test_it_starts_as_the_model_and_follows_drift():
    tracker, (X, y) = Tracker(fitted()), draw(0, 12_000)
    assert np.array_equal(tracker.predict_set(X, -1 - np.arange(len(X))), fitted().predict_set(X))
    X -= 0.6 * CENTRES[y]
    sets = []
    for ids in np.split(np.arange(len(y)), 60):
        sets.append(tracker.predict_set(X[ids], ids))
        tracker.learn(ids, y[ids])
    assert 1 - np.vstack(sets)[y == 1, 1].mean() < 0.065 and 1 - fitted().predict_set(X)[y == 1, 1].mean() > 0.25
    scores = fitted().assess(X).scores[:, 1]
    cautious_in_hindsight = np.mean(scores[y == 0] <= np.quantile(scores[y == 1], 0.98))
    assert np.vstack(sets)[y == 0, 1].mean() < cautious_in_hindsight < 1


def reviewed_only(seed, audit, gap, own_draw=False):
    random, tracker, missed = np.random.default_rng(seed), Tracker(given(), random_state=seed), []
    for day in range(40):
        (X, y), ids = scored(random, 1000, gap=gap), np.arange(1000 * day, 1000 * day + 1000)
        if own_draw:
            accepted = ~tracker.predict_set(X, ids)[:, 1]
            chances = np.where(accepted, audit, 1)
            seen = random.random(1000) < chances
            tracker.learn(ids[seen], y[seen], chances[seen])
        else:
            result = tracker.triage(X, ids, audit=audit)
            accepted, seen = (result.decisions == "accept") | result.audited, result.decisions != "accept"
            tracker.learn(ids[seen], y[seen])
        missed.append(accepted[y == 1].mean())
    return np.mean(missed), tracker.standing[1]


@pytest.mark.parametrize("own_draw", [False, True])
def test_an_audit_keeps_the_true_miss_rate_near_alpha(own_draw):
    rates, standings = zip(*(reviewed_only(seed, 0.05, 1.0, own_draw) for seed in range(5)), strict=True)
    error = np.mean([own.sampling_error for own in standings])
    assert error < 0.015 and np.abs(np.array(rates) - 0.05).max() < 3 * error and abs(np.mean(rates) - 0.05) < error
    assert all(own.bound for own in standings)


def test_without_an_audit_there_is_no_bound_and_the_sets_do_not_shrink():
    missed, own = reviewed_only(0, None, 2.0)
    assert own.bound is None and "audit" in own.no_bound and own.level <= 0.05 and missed < 0.06


def test_labels_that_the_audit_passed_over_do_not_count():
    tracker, (X, y) = Tracker(given(), random_state=0), scored(np.random.default_rng(0), 5000)
    result = tracker.triage(X, range(5000), audit=0.1)
    assert np.array_equal(tracker.triage(X, range(5000), audit=0.1).decisions, result.decisions)
    with pytest.warns(HedgerowWarning, match=f"{result.counts['accept']:,} row.*not audited"):
        tracker.learn(range(5000), y)
    audited, checked = (result.audited & (y == 1)).sum(), ((result.review_chance == 1) & (y == 1)).sum()
    assert tracker.standing[1].miss_rate == pytest.approx(10 * audited / (10 * audited + checked))
    assert "In the long run" in str(result) and tracker.counts["awaiting"] == 0


def test_the_order_of_labels_repeats_and_corrections_leave_no_trace():
    (X, y), ids, later = draw(0, 900), np.arange(900), draw(1, 500)[0]
    plain, messy = Tracker(fitted()), Tracker(fitted())
    for tracker in (plain, messy):
        tracker.predict_set(X, ids)
    plain.learn(ids, y)
    messy.learn(ids[::-1], np.where(ids % 9, y, 1 - y)[::-1]).learn([*ids, *ids], [*(1 - y), *y]).learn(ids, y)
    assert np.allclose(figures(plain), figures(messy))
    assert np.array_equal(*(tracker.predict_set(later, range(900, 1400)) for tracker in (plain, messy)))


def test_unknown_ids_and_blank_labels_are_noted_and_can_come_again():
    tracker = Tracker(fitted())
    tracker.predict_set(draw(0, 2)[0], ["a", "b"])
    with pytest.warns(HedgerowWarning) as notes:
        tracker.learn(["a", "b", "c"], [1, None, 0])
    assert ["blank" in str(notes[0].message), "not been scored" in str(notes[1].message)] == [True, True]
    tracker.predict_set(draw(1, 1)[0], "c")
    assert figures(tracker.learn(["b", "c"], [0, 0]))[:, 0].tolist() == [2, 1]


def test_a_row_that_is_scored_again_keeps_its_answer_unless_it_changed():
    tracker, (X, y) = Tracker(fitted()), draw(0, 600)
    first = tracker.predict_set(X, range(600))
    tracker.learn(range(300), 1 - y[:300]).replace_model(fitted(seed=1, alpha=0.3))
    assert np.array_equal(tracker.predict_set(X, range(600)), first) and tracker.counts["scored"] == 600
    with pytest.warns(HedgerowWarning, match="other values"):
        tracker.predict_set(X[:1], [599])
    assert tracker.counts == {"scored": 601, "awaiting": 300, "forgotten": 0}


@pytest.mark.parametrize(
    ("scored_as", "labelled_as"),
    [
        (np.array([7, 2**62 + 1]), pl.Series(["7", str(2**62 + 1)])),
        (pd.Series([7.0, 8.0], index=[5, 3]), [7, "8"]),
        (["007", "7"], np.array([" 007", "7"])),
        ([(1, "a"), uuid.UUID(int=1)], [(1, "a"), str(uuid.UUID(int=1))]),
        (np.array(["2024-01-01", "2024-01-02"], "M8[ns]"), ["2024-01-01", "2024-01-02"]),
        (["=a", "1.10"], ["'=a", "1.10"]),
    ],
)
def test_an_id_is_the_same_in_any_container(scored_as, labelled_as):
    tracker = Tracker(fitted())
    tracker.predict_set(draw(0, 2)[0], scored_as)
    assert figures(tracker.learn(labelled_as, ["0", "1"]))[:, 0].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda live, X: live.predict_set(X, [5, 6, 5]), "'5' in row 3 is also in row 1"),
        (lambda live, X: live.predict_set(X, [5, None, 6]), "id in row 2 is missing"),
        (lambda live, X: live.predict_set(X, [5, 6]), "ids has 2"),
        (lambda live, X: live.predict_set(X, X), "one column"),
        (lambda live, X: live.triage(X, [5, 6, 7], audit=2), "audit=2"),
        (lambda live, X: live.learn([0, 1], [1, 7]), "'7' in row 2"),
        (lambda live, X: live.learn([0, 1], [1]), "2 ids and 1 labels"),
        (lambda live, X: live.learn([0, 1], [1, 0], [1, 0]), "chance of row 2"),
        (lambda live, X: live.replace_model(given(weight=1)), "count rows"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(call, cause):
    tracker, X = Tracker(fitted()), draw(0, 3)[0]
    tracker.predict_set(X, range(3))
    before = tracker.counts, tracker.standing
    with pytest.raises(HedgerowError, match=cause):
        call(tracker, X)
    assert (tracker.counts, tracker.standing) == before


def test_classes_and_alphas_may_change_with_a_refit():
    tracker, (X, y) = Tracker(fitted()), draw(0, 600, (0.5, 0.3, 0.2))
    tracker.predict_set(X[:200], range(200))
    tracker.replace_model(fitted((300, 60, 60), alpha=0.1)).learn(range(200), y[:200])
    assert tracker.standing[2].miss_rate == 1 == tracker.standing[2].bound
    assert tracker.predict_set(X[200:400], range(200, 400))[:, 2].all()
    assert tracker.replace_model(fitted()).predict_frame(X[400:], range(400, 600)).shape == (200, 7)
    standing = tracker.learn(range(200, 600), y[200:]).standing
    assert 0.05 < standing[0].alpha < 0.1 and "does not have it" in standing[2].no_bound


def test_a_pipeline_is_tracked_and_a_later_fit_does_not_reach_the_tracker():
    X, y = draw(0, 600)
    model = make_pipeline(StandardScaler(), inner := ConformalForestClassifier(random_state=0)).fit(X * 100, y)
    tracker, expected = Tracker(model), inner.predict_set(model[0].transform(X * 100))
    inner.fit(X, 1 - y)
    assert np.array_equal(tracker.predict_set(X * 100, range(600)), expected)


def test_an_unknown_segment_keeps_every_label():
    tracker, (X, y) = Tracker(given(segments=2)), scored(np.random.default_rng(0), 1000)
    X[:, 2] = 9
    tracker.predict_set(X[:900], range(900))
    assert tracker.learn(range(900), y[:900]).predict_set(X[900:], range(900, 1000)).all()


def test_saving_between_calls_changes_nothing(tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "state"
    given(segments=2, weight=1).save(tmp_path / "model")
    (kept := Tracker(model := load(tmp_path / "model"), memory=700, random_state=0)).save(path)
    for day in range(8):
        (X, y), ids, resumed = scored(random, 300, gap=1), np.arange(300) + 300 * day, Tracker.load(path, model)
        one, other = (tracker.triage(X, ids, audit=0.3) for tracker in (kept, resumed))
        assert np.array_equal(one.decisions, other.decisions) and np.array_equal(one.p_wanted, other.p_wanted)
        assert kept.learn(ids - 100, y).standing == resumed.learn(ids - 100, y).standing
        resumed.save(path)
    assert pickle.loads(pickle.dumps(kept)).standing == kept.standing


def test_the_state_stops_growing_although_no_label_comes(tmp_path):
    tracker, X, sizes = Tracker(given(), memory=1000), scored(np.random.default_rng(0), 600)[0], []
    for day in range(8):
        tracker.predict_set(X, range(600 * day, 600 * day + 600))
        tracker.save(tmp_path / "state")
        sizes.append((tmp_path / "state").stat().st_size)
    assert sizes[-1] < 1.01 * sizes[1] and tracker.counts == {"scored": 4800, "awaiting": 1000, "forgotten": 3800}
    with pytest.warns(HedgerowWarning, match="1 row.*older than the 1,000"):
        assert tracker.learn([3799, 3800], [1, 1]).standing[1].labelled == 1


def test_a_stale_copy_cannot_erase_another_writers_work(tmp_path):
    Tracker(fitted()).save(path := tmp_path / "state")
    first, second = Tracker.load(path, fitted()), Tracker.load(path, fitted())
    first.predict_set(draw(0, 5)[0], range(5))
    for place in (tmp_path / "backup", path, tmp_path / "backup", path):
        first.save(place)
    for loser, cause in ((second, "another writer"), (Tracker(fitted()), "another tracker")):
        with pytest.raises(HedgerowError, match=cause):
            loser.save(path)
    assert Tracker.load(path, fitted()).counts["scored"] == 5
    second.save(path, overwrite=True)
    assert Tracker.load(path, fitted()).counts["scored"] == 0


def test_threads_may_share_a_tracker():
    tracker, (X, y) = Tracker(given()), scored(np.random.default_rng(0), 1200)

    def work(ids):
        tracker.predict_set(X[ids], ids)
        tracker.learn(ids, y[ids])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, np.split(np.arange(1200), 200)))
    assert figures(tracker)[:, 0].tolist() == np.bincount(y).tolist()


def test_another_model_takes_over_only_on_request(tmp_path):
    (tracker := Tracker(fitted())).predict_set(draw(0, 5)[0], range(5))
    tracker.save(path := tmp_path / "state")
    for other in (fitted(seed=1), copy.copy(fitted()).add_calibration(*draw(0, 50))):
        with pytest.raises(HedgerowError, match="another model"):
            Tracker.load(path, other)
        assert Tracker.load(path, other, refitted=True).counts["awaiting"] == 5


def test_a_damaged_state_is_refused(tmp_path):
    (tracker := Tracker(fitted())).predict_set(draw(0, 5)[0], range(5))
    tracker.save(path := tmp_path / "state")
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for name in members:
        with zipfile.ZipFile(tmp_path / "damaged", "w") as archive:
            for other, content in members.items():
                archive.writestr(other, members["answers/sets"][::-1] if other == name else content)
        with pytest.raises(HedgerowError, match="Cannot load"):
            Tracker.load(tmp_path / "damaged", fitted())
    fitted().save(tmp_path / "model")
    with pytest.raises(HedgerowError, match="not a tracker's state"):
        tracker.save(tmp_path / "model")


def test_each_accepted_row_has_the_stated_chance_of_an_audit():
    X = np.tile(CENTRES[0] - 1, (50, 1))
    draws = np.array([triage(fitted(), X, audit=0.05, random_state=seed).audited for seed in range(400)])
    assert set(draws.sum(axis=1)) == {2, 3} and abs(draws.mean() - 0.05) < 0.002 and draws.mean(axis=0).max() < 0.1
    assert len({triage(fitted(), X, audit=0.5).audited.tobytes() for _ in range(3)}) == 3
