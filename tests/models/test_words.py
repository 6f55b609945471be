"""Columns of sentences: how they are told from ids, read, and learnt from."""

import re
import uuid
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from hedgerow import ConformalForestClassifier, ConformalForestRegressor, HedgerowWarning, RandomForest, explain, load
from hedgerow.core.rows import Rows, Sample
from hedgerow.encoding.schema import Schema
from hedgerow.kernels.words import WEIGHT_UNIT
from hedgerow.models.trees.words import Text, tokenise

FILLER = [a + b + c for a in "bdfgklmnprst" for b in "aeiou" for c in "klmnr"]
TELLING = [["hello", "lunch", "mum"], ["prize", "claim", "£100"], ["invoice", "overdue"], ["rain"], ["goal"], ["vote"]]


def messages(rows, classes=2, seed=0):
    random = np.random.default_rng(seed)
    y = random.choice(classes, rows, p=[0.8, 0.2] if classes == 2 else None)
    texts = [" ".join(random.permutation([*random.choice(FILLER, 7), random.choice(TELLING[label])])) for label in y]
    return pd.DataFrame({"noise": random.normal(size=rows), "message": texts}), y


def naive_tokens(text):
    parts = re.findall(r"[a-z0-9é]+|\S", text.lower())
    stems = {("stem", re.sub(r"\d", "0", part[:4])) for part in parts if re.match("[a-z0-9é]", part)}
    return {*parts, *stems, *zip([None, *parts], parts, strict=False)}


def test_texts_share_the_tokens_that_the_definition_gives():
    texts = ["Call 0800 NOW, now!", "call 0912 nowadays", "", "  ", "CAFÉ: café?", "免费 奖品", "免 now 🎁", "x"]
    tokens, starts = tokenise(texts, 2**18, 100)
    found = [set(own) for own in np.split(tokens, starts[1:-1])]
    assert np.diff(starts).tolist() == [len(naive_tokens(text)) for text in texts]
    assert [[len(a & b) for a in found] for b in found] == [
        [len(naive_tokens(a) & naive_tokens(b)) for a in texts] for b in texts
    ]


def test_scores_are_sums_of_weights_and_a_bags_own_rows_do_not_give_their_labels_away():
    X, y = messages(400)
    rows, noise = Schema.learn(X).rows(X), np.random.default_rng(0).integers(2, size=400)
    text, own, again = Text.of(Sample(rows, y, 2), 1), *np.empty((2, 400, 1), np.uint8)
    models = text.models([text.fit(np.arange(400, dtype=np.uint32), noise, np.ones(400, np.int32), 2, 0, own)])
    models.apply(rows, again, 0)
    weights = dict(zip(models.vocabulary, models.weights[:, 0].astype(int), strict=False))
    for row, sentence in enumerate(X["message"]):
        tokens = tokenise([sentence], models.buckets, 100)[0]
        score = (
            sum(weights.get(token, 0) for token in tokens) / len(tokens) ** 0.5 + models.weights[-1, 0]
        ) / WEIGHT_UNIT
        assert again[row, 0] == int(np.clip(127.5 + 48 * score, 0, 254))
    assert abs(np.corrcoef(again[:, 0], noise)[0, 1]) > 0.7 and abs(np.corrcoef(own[:, 0], noise)[0, 1]) < 0.2


@pytest.mark.parametrize(
    ("cells", "is_text"),
    [
        (messages(300)[0]["message"], True),
        ([*messages(40)[0]["message"], *[None] * 260], True),
        (["".join(chr(0x4E00 + (row * step) % 97) for step in (1, 2, 3, 5)) + str(row) for row in range(300)], True),
        ([str(uuid.UUID(int=row * 7**40)) for row in range(300)], False),
        ([f"INV {row:05} AB" for row in range(300)], False),
        ([f"{word}@example.org" for word in FILLER], False),
        ([f"{a.title()} {b.title()}" for a, b in zip(FILLER, FILLER[::-1], strict=True)], False),
        (["paid in full", "not yet paid", "sent to collection"] * 100, False),
        (pd.Categorical(messages(300)[0]["message"]), False),
    ],
)
@pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")
def test_sentences_are_told_from_ids_codes_and_categories(cells, is_text):
    assert Schema.learn(pd.DataFrame({"cell": cells})).columns[0].is_text == is_text


@pytest.mark.parametrize(
    ("classes", "settings"),
    [(2, {}), (2, {"calibration": "proven"}), (2, {"forest": RandomForest(50)}), (3, {}), (6, {})],
)
def test_a_classifier_learns_from_sentences_with_no_setting_and_no_note(classes, settings, tmp_path):
    (X, y), (new, truth) = messages(700, classes), messages(400, classes, 1)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = ConformalForestClassifier(random_state=0, **settings).fit(X, y)
        result = model.assess(new)
    assert (model.predict(new) == truth).mean() > 0.95 and result.sets.sum(axis=1).mean() < 1.15
    model.save(tmp_path / "model")
    shouted = pl.DataFrame({"message": new["message"].str.upper().tolist(), "noise": new["noise"].to_numpy()})
    np.testing.assert_array_equal(load(tmp_path / "model").predict_p(shouted), result.p)
    np.testing.assert_array_equal(model.predict_p(new[3:4]), result.p[3:4])


@pytest.mark.parametrize("calibration", ["auto", "split"])
def test_a_regressor_learns_from_sentences(calibration):
    (X, y), (new, truth) = messages(700), messages(400, seed=1)
    model = ConformalForestRegressor(calibration=calibration, random_state=0).fit(X, 5 * y + X["noise"])
    assert np.abs(model.predict(new) - 5 * truth - new["noise"]).mean() < 0.4


def test_blank_and_huge_cells_are_scored_and_an_explanation_names_the_column():
    X, y = messages(500)
    model = ConformalForestClassifier(random_state=0).fit(X, y)
    p = model.predict_p(
        pd.DataFrame({"noise": 0.0, "message": [None, "", "N/A", "prize " * 10**6, "\ud800"]}, dtype=object)
    )
    assert (p[0] == p[1:3]).all() and p[3].argmax() == 1
    assert model.predict_p(X[:0]).shape == (0, 2)
    assert explain(model, X[y == 1][:1], X, y).influences[0].column == "message"
    assert Rows(np.zeros((2, 2)), np.ones(2, bool)).texts(1) == ["", ""]


def test_a_model_that_cannot_read_sentences_says_so():
    with pytest.warns(HedgerowWarning, match="cannot read the sentences in 'message'"):
        ConformalForestClassifier(LogisticRegression()).fit(*messages(300))
