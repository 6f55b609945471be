"""What a model keeps for the people who review and run it."""

from dataclasses import dataclass

from hedgerow.core.errors import require
from hedgerow.core.parts import Part, expect
from hedgerow.core.types import Bools
from hedgerow.encoding.schema import Schema


@dataclass(frozen=True)
class Provenance(Part):
    """The day of the fit, its rows, and what its checks found.

    ``giveaway`` is the position of a column that alone tells the target. The feature ``dated_by`` has each row's date,
    and ``days`` are the first and the last in training, since 1970.
    """

    fitted_on: str
    rows: int
    copies: int
    order_tested: bool
    leaks_tested: bool
    giveaway: int | None = None
    dated_by: int | None = None
    days: tuple[float, ...] = ()

    def check(self, schema: Schema) -> None:
        inside = 0 <= (self.giveaway or 0) < schema.n_columns and 0 <= (self.dated_by or 0) < len(schema.categorical)
        require(inside and len(self.days) in (0, 2), "the record of the fit is out of range")


@dataclass(frozen=True)
class Policy(Part):
    """A triage rule that needs no batch: accept a row whose p-values for the ``wanted`` classes are at most ``level``.

    The other fields are those of the ``Triage`` that it was fixed from.
    """

    wanted: Bools
    level: float
    miss_rate: float
    false_flags: float
    novelty: float
    budget: float | None = None

    def check(self, n_classes: int) -> None:
        expect("wanted classes", self.wanted, bool, (n_classes,))
        shares = (self.level, self.miss_rate, self.false_flags, self.novelty, self.budget or 0)
        require(
            0 < self.wanted.sum() < n_classes and all(0 <= own <= 1 for own in shares), "the policy is out of range"
        )
