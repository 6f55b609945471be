"""Decide which errors are too high, allowing for the number of comparisons, and lay the results out."""

from collections.abc import Callable, Iterable

from scipy import stats

from benchmarks.audit.trials import Cell

# The chance that a family of sound cells has any false alarm.
FAMILY_LEVEL = 0.01


def excess(cell: Cell, limit: float | None = None) -> float:
    """How many standard errors a cell lies above ``limit``, by default its alpha."""
    return (cell.error - (cell.alpha if limit is None else limit)) / cell.standard_error


def too_high(cells: list[Cell], by_bound: bool = False, family: int | None = None) -> list[Cell]:
    """The cells above alpha, or their bound, by one-sided t-tests with Bonferroni's correction."""
    level = FAMILY_LEVEL / (family or len(cells) or 1)
    return [c for c in cells if stats.t.sf(excess(c, c.bound if by_bound else None), c.repeats - 1) < level]


class Verdict:
    """The default is held to alpha, every other model to its bound, and a planted fault must be caught."""

    def __init__(self, cells: list[Cell]) -> None:
        self.controls = [cell for cell in cells if cell.case.fault]
        self.sound = [cell for cell in cells if not cell.case.fault]
        self.defaults = [cell for cell in self.sound if cell.case.is_default]
        self.above_alpha = too_high(self.sound)
        self.failures = too_high(self.defaults) + too_high(self.sound, by_bound=True)
        at_five = [cell for cell in self.controls if cell.alpha == 0.05]
        self.caught = {cell.case.scenario for cell in too_high(at_five, family=len(self.sound))}
        self.missed = {cell.case.scenario for cell in self.controls} - self.caught

    @property
    def passed(self) -> bool:
        return not self.failures and not self.missed

    def report(self) -> str:
        """The results as Markdown."""
        kinds = len({cell.case.title for cell in self.sound})
        whole = [c for c in self.defaults if c.case.scenario.endswith("whole") and c.alpha == 0.05]
        regressors, classifiers = ([c for c in self.sound if c.case.regression is kind] for kind in (True, False))
        sections = [
            f"{kinds:,} cases gave {len(self.sound):,} cells, {len(self.defaults):,} of them the default's. "
            f"Cells above their bound, or the default's above alpha: {len(self.failures)}. "
            f"Cells of any model above alpha: {len(self.above_alpha)}.",
            "### The default, by scenario\n\n" + self._summary(self.defaults, lambda cell: cell.case.scenario),
            "### Classifiers, by scheme\n\n" + self._summary(classifiers, lambda cell: cell.case.scheme, True),
            "### Regressors, by scheme\n\n" + self._summary(regressors, lambda cell: cell.case.scheme, True),
            "### Planted faults\n\n" + self._controls(),
        ]
        for title, listed in (("Whole tables", whole), ("Above alpha", self.above_alpha), ("Failures", self.failures)):
            if listed:
                rows = [(c.case.title, c.pool, c.alpha, "on" if c.smoothing else "off", _shown(c)) for c in listed]
                sections.append(f"### {title}\n\n" + _table(("case", "pool", "alpha", "smoothing", "error, %"), rows))
        return "\n\n".join(sections)

    def _summary(self, cells: list[Cell], key: Callable[[Cell], str], name_worst: bool = False) -> str:
        rows = []
        for name, group in _grouped(cells, key).items():
            by_alpha = _grouped(group, lambda cell: cell.alpha)
            smoothed = [cell.error for cell in by_alpha[0.05] if cell.smoothing or cell.case.regression]
            worst = [_shown(max(part, key=excess)) for part in by_alpha.values()]
            where = [max(by_alpha[0.05], key=excess).case.title] * name_worst
            rows.append((name, len(group), f"{100 * sum(smoothed) / len(smoothed):.2f}", *worst, *where))
        header = ("", "cells", "smoothed mean at 5%", "worst at 1%", "worst at 5%", "worst at 20%")
        return _table(header + ("where the worst at 5% is",) * name_worst, rows)

    def _controls(self) -> str:
        groups = _grouped([cell for cell in self.controls if cell.alpha == 0.05], lambda cell: cell.case.scenario)
        rows = [(n, _shown(max(g, key=excess)), "yes" if n in self.caught else "NO") for n, g in groups.items()]
        return _table(("fault", "worst at 5%", "caught"), rows)


def _grouped(cells: list[Cell], key: Callable[[Cell], object]) -> dict:
    groups: dict[object, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(key(cell), []).append(cell)
    return groups


def _shown(cell: Cell) -> str:
    return f"{100 * cell.error:.2f} ± {100 * cell.standard_error:.2f}"


def _table(header: tuple[str, ...], rows: Iterable[tuple]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in (header, ("---",) * len(header), *rows))
