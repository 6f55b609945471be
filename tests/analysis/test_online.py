import numpy as np
import polars as pl
import pytest

from hedgerow import ConformalForestClassifier, HedgerowError, HedgerowWarning, RandomForest
from hedgerow.analysis.generators import make_waveform
from hedgerow.analysis.online import predict_online

X, CLASSES = make_waveform(700, random_state=0)
Y = np.where(CLASSES == 0, "rare", "common")


def fitted(rows=300, X=X, groups=None, **settings):
    return ConformalForestClassifier(RandomForest(20), random_state=0, **settings).fit(X[:rows], Y[:rows], groups)


@pytest.mark.parametrize(
    ("calibration", "measure"),
    [("split", "rfP"), ("split", "relProx"), ("oob", "rfP"), ("transductive", "kProx"), ("local", "kProx")],
)
def test_each_row_is_predicted_with_the_earlier_labels_and_the_model_is_untouched(calibration, measure):
    model, new = fitted(calibration=calibration, measure=measure), slice(300, 305)
    before, counts = model.predict_p(X[new]), model.class_counts_.copy()
    online = predict_online(model, X[new], Y[new]).prediction.p
    assert np.array_equal(model.predict_p(X[new]), before)
    assert np.array_equal(model.class_counts_, counts)
    assert np.array_equal(online[0], before[0])
    assert not np.array_equal(online[4], before[4])
    assert np.array_equal(online[4], model.add_calibration(X[300:304], Y[300:304]).predict_p(X[304:305])[0])


def test_errors_rise_with_a_slope_of_alpha():
    model = fitted(calibration="split", conditional="marginal", smoothing=True)
    errors = predict_online(model, X[300:], Y[300:], alpha=0.2).cumulative_errors()
    # The errors are independent, so their count has a mean of 80 and a standard deviation of 8.
    assert abs(errors[-1] - 80) <= 24


def test_new_categories_get_one_note_with_their_total():
    table = pl.DataFrame({"x": X[:304, 6], "city": ["Lyon", "Nice"] * 150 + ["Metz"] * 4})
    model = fitted(X=table)
    with pytest.warns(HedgerowWarning) as notes:
        predict_online(model, table[300:], Y[300:304])
    assert [str(note.message)[:9] for note in notes] == ["4 cell(s)"]


def test_mistakes_are_named():
    with pytest.raises(HedgerowError, match="X has 3 rows, y has 2"):
        predict_online(fitted(), X[:3], Y[:2])
    with pytest.raises(HedgerowError, match="cannot keep groups apart"):
        predict_online(fitted(groups=np.arange(300) // 2), X[:3], Y[:3])
