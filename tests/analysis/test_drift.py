import copy
import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta, binom

from hedgerow import ConformalForestClassifier, HedgerowError, HedgerowWarning, RandomForest, load
from hedgerow.analysis.drift import Monitor
from hedgerow.analysis.drift.martingales import TAILS, Martingale, tail_cuts
from hedgerow.core.errors import collected_notes
from tests.analysis.worlds import CENTRES, draw, fitted


def disguised(seed, rows):
    """Rows in which the rare class has moved most of the way to the common one."""
    X, y = draw(seed, rows)
    return X - 0.7 * CENTRES[y], y


def fired(monitor):
    return [watch.name for watch in monitor.alarms]


def test_the_bets_equal_a_row_by_row_twin():
    random = np.random.default_rng(0)
    values, beyond = random.choice([0.1, 0.5, 0.9], 80), random.random((80, 1)) < TAILS
    bets, stakes = Martingale.start(), np.array([0.03, 0.15, 0.6])
    bets.bet(values, beyond, [7], 1e9)
    draws, capital, reserve = np.random.default_rng([7]).random(80), np.zeros((3, 4, 3)), 1.0
    for row, value in enumerate(values):
        past = values[: row + 1]
        rank = (np.sum(past <= value) - draws[row] * np.sum(past == value)) / len(past)
        hits, left = np.array([rank <= TAILS, 1 - rank <= TAILS, beyond[row]]), 1 / (1 + np.log1p((row + 1) / 50))
        capital = (capital + (reserve - left) / capital.size) * (1 + stakes * (hits / TAILS - 1)[..., None])
        reserve = left
    assert np.allclose(np.exp(bets.log_bets), capital)


def test_heavy_ties_do_not_raise_alarms():
    alarms = 0
    for seed in range(300):
        random, bets = np.random.default_rng([seed, 1]), Martingale.start()
        bets.bet(random.choice([0.2, 1], 300, p=[0.1, 0.9]), random.random((300, 1)) < TAILS, [seed], 5)
        alarms += bets.alarm > 0
    assert alarms <= binom.ppf(0.999, 300, 1 / 5)


def test_a_cut_is_the_last_rank_that_is_safe():
    cuts = tail_cuts(np.array([0, 30, 1000]), 0.001)
    assert not cuts[0].any() and cuts[1, 0] == 0
    ranks = np.rint(cuts[2] * 1001)
    assert (beta.sf(TAILS, ranks, 1001 - ranks) <= 0.001).all() and (
        beta.sf(TAILS, ranks + 1, 1000 - ranks) > 0.001
    ).all()


def test_a_shift_of_the_rare_class_is_found_from_the_first_row():
    monitor = Monitor(fitted()).update(*disguised(0, 1500))
    assert fired(monitor) == ["class 1"] and "than the calibration rows" in monitor.alarms[0].finding


def test_power_outlasts_a_long_quiet_stretch_and_the_state_does_not_grow(tmp_path):
    monitor = Monitor(fitted()).update(*draw(0, 1000))
    monitor.save(tmp_path / "early.json")
    assert not monitor.update(*draw(1, 100_000)).alarms
    assert fired(monitor.update(*disguised(2, 1000))) == ["class 1"]
    monitor.save(tmp_path / "late.json")
    assert (tmp_path / "late.json").stat().st_size < 1.2 * (tmp_path / "early.json").stat().st_size


def test_a_new_class_mix_fires_no_watch_on_a_class():
    monitor = Monitor(fitted()).update(*draw(0, 2000)).update(*draw(1, 1000, (0.6, 0.4)))
    assert fired(monitor) == ["class mix"] and "more frequent" in monitor.alarms[0].finding


@pytest.mark.parametrize("settings", [{}, {"smoothing": True}, {"conditional": "marginal"}, {"delta": 0.3}])
def test_unlabelled_rows_are_compared_with_the_reference(settings):
    model, reference = fitted(**settings), draw(0, 2000)[0]
    assert not Monitor(model).add_reference(reference).update(draw(1, 1000)[0]).alarms
    assert "unlabelled: commonest class" in fired(Monitor(model).add_reference(reference).update(draw(1, 1000)[0] + 1))


def test_several_runs_equal_one(tmp_path):
    X, y = map(np.concatenate, zip(draw(0, 2500), disguised(1, 1500), strict=True))
    whole = Monitor(fitted(), 0.05).update(X, y)
    Monitor(fitted(), 0.05).save(tmp_path / "state.json")
    fitted().save(tmp_path / "model")
    for part in np.split(np.arange(len(y)), [1, 1, 700, 2600]):
        resumed = Monitor.load(tmp_path / "state.json", load(tmp_path / "model"))
        resumed.update(X[part], y[part]).save(tmp_path / "state.json")
    assert whole.alarms and resumed.false_alarm == 0.05
    for one, several in zip(whole.watches, resumed.watches, strict=True):
        assert replace(one, evidence=pytest.approx(one.evidence)) == several


def test_rows_that_were_seen_before_are_skipped():
    X, y = draw(0, 900)
    monitor = Monitor(fitted()).update(X[:600], y[:600])
    for end in (600, 900):
        with pytest.warns(HedgerowWarning, match="600 row"):
            monitor.update(X[:end], y[:end])
    assert [watch.rows for watch in monitor.update(X).watches[2:]] == [900, 900, 900]
    assert Monitor(fitted()).update(X[:1]).update(X[:1]).watches[-1].rows == 2


def test_a_state_serves_only_its_own_model(tmp_path):
    Monitor(fitted()).save(tmp_path / "state.json")
    for other in (fitted(seed=1), copy.copy(fitted()).add_calibration(*draw(0, 50))):
        with pytest.raises(HedgerowError, match="another model"):
            Monitor.load(tmp_path / "state.json", other)


@pytest.mark.parametrize("damage", [{"counts": [1, 2]}, {"peak": None}, {"kind": 7}, {"rows": -1}, {"extra": 1}])
def test_a_damaged_state_is_refused(tmp_path, damage):
    Monitor(fitted()).save(path := tmp_path / "state.json")
    state = json.loads(path.read_text())
    state["martingales"][0] |= damage
    path.write_text(json.dumps(state))
    with pytest.raises(HedgerowError, match="damaged"):
        Monitor.load(path, fitted())


def test_a_reference_cannot_follow_monitored_rows():
    with pytest.raises(HedgerowError, match="before the first"):
        Monitor(fitted()).update(draw(0, 20)[0]).add_reference(draw(1, 20)[0])


def test_ranks_and_cuts_do_not_pool_their_evidence():
    bets = Martingale.start()
    bets.bet(np.linspace(1, 0, 8) ** 2, np.ones((8, 1)) < 11 * TAILS, [0], 1e9)
    reserve, capital = 1 / (1 + np.log1p(8 / 50)), np.exp(bets.log_bets)
    ranks, cuts = capital[:2].sum() + reserve * 2 / 3, capital[2].sum() + reserve / 3
    assert np.exp(bets.peak) == pytest.approx(max(ranks, cuts), rel=1e-12) != ranks + cuts


def test_an_alarm_gives_its_row_among_all_rows_and_its_columns():
    X, y = map(np.concatenate, zip(draw(0, 2500), disguised(1, 1500), strict=True))
    (alarm,) = Monitor(fitted()).update(X, y).alarms
    assert y[alarm.alarm_row - 1] == 1 and alarm.columns == ("'x0' (lower)", "'x1' (lower)")
    assert [len(Monitor(fitted()).update(X[:end], y[:end]).alarms) for end in alarm.alarm_row + np.array([-1, 0])] == [
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (pl.lit("b").alias("kind"), "'kind' (another mix)"),
        (pl.when(pl.col("noise") > 0).then("noise"), "'noise' (blank more often)"),
        (pl.col("noise") * 5, "'noise' (more spread out)"),
    ],
)
def test_each_kind_of_change_is_named_but_later_dates_are_not(change, named):
    X, y = draw(0, 3000)
    random = np.random.default_rng(1)
    table = pl.DataFrame({"size": X[:, 0], "noise": X[:, 2], "kind": random.choice(list("abc"), 3000)})
    table = table.with_columns(day=pl.int_range(3000).cast(pl.Date))
    model = ConformalForestClassifier(RandomForest(n_estimators=30), time=False, random_state=0)
    monitor = Monitor(model.fit(table[:1000], y[:1000]))
    with collected_notes():
        monitor.update(table[1000:2000]).update(table[2000:].with_columns(change, size=pl.col("size") + 1.5))
    assert named in monitor.alarms[0].columns and not any("day" in each for each in monitor.alarms[0].columns)


def test_blank_labels_are_unlabelled_rows_until_they_are_filled_in():
    X, y = draw(0, 600)
    with pytest.warns(HedgerowWarning, match="200 row.*not yet known"):
        monitor = Monitor(fitted()).update(X, np.where(np.arange(600) % 3, y, np.nan))
    assert [watch.rows for watch in monitor.watches[2:]] == [400, 200, 200]
    with pytest.warns(HedgerowWarning, match="400 row.*seen them"):
        assert [watch.rows for watch in monitor.update(X, y).watches[2:]] == [600, 200, 200]


@pytest.mark.parametrize("labelled", [False, True])
def test_training_rows_are_no_reference(labelled):
    (X, y), order = draw(0, 1500), np.random.default_rng(0).permutation(1500)
    monitor = Monitor(ConformalForestClassifier(random_state=0).fit(X[:1000], y[:1000]))
    with pytest.warns(HedgerowWarning, match="1,000 row"):
        monitor.add_reference(X[order], y[order] if labelled else None)
    assert monitor.state.martingales[-1].counts.sum() == 500


def test_a_state_of_the_first_format_goes_on(tmp_path):
    Monitor(fitted()).update(*draw(0, 300)).save(path := tmp_path / "state.json")
    kept = {name: value for name, value in json.loads(path.read_text()).items() if name in ("martingales", "seen")}
    path.write_text(json.dumps(kept | {"format": "hedgerow monitor 1", "model": "0" * 64, "false_alarm": 0.01}))
    with pytest.warns(HedgerowWarning, match="earlier release"):
        monitor = Monitor.load(path, fitted())
    assert monitor.update(*draw(1, 100)).watches[2].rows == monitor.state.rows == 400
