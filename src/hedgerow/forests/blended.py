"""The default forest: in each bag, random-cut trees beside boosted ones. docs/default-forest.md says why."""

from dataclasses import dataclass

import numpy as np

from hedgerow.core.rows import Sample, level_cap
from hedgerow.forests.growth import BaggedSource
from hedgerow.forests.recipe import Boosting, Members, Recipe

_SHARE = 2 / 3
_MOST_BAG_ROWS = 30_000
_MOST_BOOSTED_CLASSES = 4


@dataclass(frozen=True)
class BlendedSource(BaggedSource):
    """Its settings follow the numbers of rows and classes, and nothing else about the labels."""

    enough_rows = 250_000

    def recipe(self, sample: Sample) -> Recipe:
        drawn = np.sort(sample.class_sizes()) * _SHARE
        most = min(max(8 * drawn[-2], 32), level_cap(drawn, _MOST_BAG_ROWS))
        rows = np.minimum(drawn, most).sum()
        depth = int(np.clip(np.log2(max(1, rows)) - 5, 5, 9))
        boosting = Boosting(Members(12, 0.3, max_depth=depth), rate=0.45, damping=0.3, trust=0.8)
        # A boosted tree follows one class, so with many classes a few of them add cost and little else.
        few_classes = sample.n_classes <= _MOST_BOOSTED_CLASSES
        return Recipe(
            bags=32,
            voters=Members(8, 0.6, random_cuts=True) if few_classes else Members(12, None, random_cuts=True),
            boosting=boosting if few_classes else None,
            obliques=True,
            replace=False,
            share=_SHARE,
            most_per_class=most,
            balance=0.5,
            window=256,
        )
