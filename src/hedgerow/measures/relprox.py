import numpy as np

from hedgerow.core.types import Floats
from hedgerow.measures.base import Population
from hedgerow.measures.kprox import KProx


class RelProx(KProx):
    """kProx times m(y) / m(not y), where m(S) is the mean of A(j, label of j) over the rows with a label in S.

    The factor is 1 when either mean is 0. It evens out classes that are spread differently (Bhattacharyya, section
    3.2). Within a class it is constant, so with class pools the p-values are those of kProx.
    """

    name = "relProx"

    def standardise(self, population: Population) -> tuple[Floats, Floats]:
        inside, sizes = population.same_totals(), population.sizes
        outside = inside.sum(axis=1, keepdims=True) - inside
        # m(not y) / m(y) = (outside / rows outside) / (inside / rows inside)
        top, bottom = outside * sizes, inside * (sizes.sum() - sizes)
        return np.zeros_like(top), np.divide(top, bottom, out=np.ones_like(top), where=(top > 0) & (bottom > 0))
