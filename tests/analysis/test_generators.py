import numpy as np
import pytest
from scipy.spatial.distance import pdist

from hedgerow import HedgerowError
from hedgerow.analysis.generators import make_simplex, make_waveform


def test_simplex_classes_are_one_apart_with_a_spread_of_a_tenth():
    X, y = make_simplex(random_state=0)
    assert np.bincount(y).tolist() == [2500] * 4
    assert pdist([X[y == label].mean(axis=0) for label in range(4)]) == pytest.approx(1, abs=0.01)
    assert np.array([X[y == label].std(axis=0) for label in range(4)]) == pytest.approx(0.1, abs=0.005)
    assert len(set(y[:20])) > 1


def test_waveform_classes_mix_their_two_waves():
    X, y = make_waveform(15_000, random_state=0)
    assert X.shape == (15_000, 40)
    at_the_peaks = [X[y == label][:, [6, 10, 14]].mean(axis=0) for label in range(3)]
    assert np.array(at_the_peaks) == pytest.approx(np.array([[3, 2, 3], [4, 4, 1], [1, 4, 4]]), abs=0.1)
    # A uniform mix of heights 6 and 0 has variance 3, and the noise adds 1.
    assert X[y == 0, 6].var() == pytest.approx(4, abs=0.2)
    assert X[:, 21:].std(axis=0) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("make", [make_simplex, make_waveform])
def test_the_seed_decides_the_rows_and_the_size_is_checked(make):
    assert np.array_equal(make(5, 1)[0], make(5, 1)[0])
    assert not np.array_equal(make(5, 1)[0], make(5, 2)[0])
    with pytest.raises(HedgerowError, match="whole number"):
        make(0)
