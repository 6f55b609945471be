import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.mixture import GaussianMixture

from benchmarks.audit.cases import our_case
from benchmarks.audit.scenarios import ONE_TO_TEN
from benchmarks.audit.trials import run_case
from benchmarks.audit.verdicts import too_high
from hedgerow import HedgerowError, LocalClusters, RandomForest
from hedgerow.core.rows import Rows
from tests.estimators.examples import assert_well_formed, blobs, claims, fitted


def local_forests(X, y, **settings):
    model = fitted(X, y, forest=LocalClusters(**{"forest": RandomForest(3)} | settings), calibration="split")
    assert_well_formed(model.predict_p(X[:20]), 20, len(set(y)))
    return model.calibration_.stages[0].predictor


def test_routing_holds_alpha_in_each_class_where_the_printed_procedure_does_not():
    routed, printed = (
        run_case(our_case("1:10", ONE_TO_TEN, 50, "local clusters", "kProx", scheme)) for scheme in ("split", "local")
    )
    assert not too_high(routed)
    assert "class 1" in {cell.pool for cell in too_high(printed)}


@pytest.mark.parametrize(
    ("sizes", "settings", "forests"),
    [
        ((200, 40), {}, 5),
        ((50, 40), {}, 1),
        ((200, 40), {"n_clusters": 2}, 2),
        ((200, 40), {"majority": [1], "n_clusters": 3}, 3),
        ((200, 40), {"majority": []}, 1),
        ((200, 40), {"clusterer": GaussianMixture(2)}, 2),
        ((200, 40), {"clusterer": AgglomerativeClustering(), "n_clusters": 4}, 4),
        ((200, 40), {"clusterer": DBSCAN(1e-6)}, 1),
        ((200, 40), {"clusters": np.arange(240)}, 1),
        ((5000, 5), {}, 32),
        ((150,) * 8 + (20,) * 4, {"max_forests": 6}, 6),
    ],
)
def test_the_number_of_forests(sizes, settings, forests):
    assert len(local_forests(*blobs(sizes), **settings).forests) == forests


def test_duplicate_rows_give_fewer_clusters():
    X, y = blobs((300, 20))
    assert len(local_forests(1.0 * (X[:, :1] > 0), y).forests) == 2


def test_a_mixed_table_with_gaps_and_several_majority_classes():
    router = local_forests(*claims((120, 80, 40))).router
    assert (len(router.centroids), router.regions.shape[1]) == (5, 2)


@pytest.mark.parametrize("given", [False, True])
def test_rows_go_to_the_nearest_cluster_whatever_a_columns_unit(given):
    random, side = np.random.default_rng(0), np.arange(300) % 2
    X = np.column_stack([side * 1e-3, side + random.normal(0, 0.05, 300), random.normal(0, 1e4, 300)])
    settings = {"clusters": np.array(["left", "right"])[side]} if given else {}
    forest = local_forests(X, np.arange(300) >= 200, **settings)
    rows = Rows(X, np.zeros(3, bool))
    routes, leaves = forest.router.route(rows), forest.leaves(rows)
    assert len(set(routes[side == 0])) == len(set(routes[side == 1])) == 1
    assert not (leaves[side == 0][:, None] == leaves[side == 1]).any()


def test_the_printed_procedure_ranks_among_one_cluster_and_the_minority():
    X, y = blobs((90, 30))
    clusters = np.digitize(X[:, 0], [-0.5, 0.5])
    X[:, 0] += 100 * clusters
    model = fitted(X, y, forest=LocalClusters(clusters=clusters, forest=RandomForest(5)), calibration="local")
    sizes = model.calibration_.rank(Rows(np.array([[0.0, 0, 0], [100, 0, 0], [200, 0, 0]]), np.zeros(3, bool))).size
    assert sizes.tolist() == [[count, 30] for count in np.bincount(clusters[y == 0])]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_clusters": 0}, "n_clusters=0"),
        ({"max_forests": 5000}, "max_forests=5000"),
        ({"clusterer": KMeans}, "give a scikit-learn clusterer"),
        ({"clusters": [1, 2]}, "each of the 130 rows"),
        ({"majority": "big"}, "no label 'big'"),
        ({"forest": "trees"}, "give a RandomForest"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(HedgerowError, match=message):
        local_forests(*blobs(), **settings)


def test_a_sparse_table_is_refused():
    X, y = blobs()
    with pytest.raises(HedgerowError, match="needs a dense table"):
        local_forests(sparse.csr_array(X), y)
