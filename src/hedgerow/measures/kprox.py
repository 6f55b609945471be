from hedgerow.measures.base import ProximityMeasure


class KProx(ProximityMeasure):
    """A(i, not y) / A(i, y), where A(i, S) sums row i's ``k`` largest proximities to rows with a label in S.

    The score is infinite when A(i, y) is 0 (Bhattacharyya, section 3.2).
    """

    name = "kProx"

    def __init__(self, k: int = 10) -> None:
        self.k = k
