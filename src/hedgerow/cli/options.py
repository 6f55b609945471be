"""The arguments and options that commands share.

Use an alias as a parameter's type, with the default shown beside it. A parameter whose type is one of the dataclasses
needs no default: its fields become options, and the command is given an instance.
"""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hedgerow.core.errors import HedgerowError, require
from hedgerow.encoding.options import ReadOptions

if TYPE_CHECKING:
    from hedgerow.cli.jobs import Job

# The exit status of a run that worked and has bad news. 1 and 2 stand for mistakes.
NEEDS_ATTENTION = 3

ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model file that 'fit' wrote.")]
DataPath = Annotated[
    str, Argument(metavar="DATA", help="A CSV, TSV, Parquet or xlsx file, a folder of Parquet files, or - for stdin.")
]

# These default to None.
Output = Annotated[
    str | None,
    Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .gz, .parquet or .xlsx file. Default: CSV on stdout."),
]
Keep = Annotated[list[str] | None, Option("--keep", metavar="COL", help="Copy this column to the output. Repeatable.")]
Alphas = Annotated[
    list[str] | None,
    Option(
        "--alpha",
        metavar="[LABEL=]SHARE",
        help="The share of a class, or of the values, that may be missed. Repeatable.",
    ),
]
KnownTarget = Annotated[
    str | None,
    Option("--target", metavar="COL", help="The column of true labels or values. Default: the one used in 'fit'."),
]
Prevalence = Annotated[
    list[str] | None,
    Option(metavar="LABEL=SHARE", help="A class's real share, if the labelled rows have another. Repeatable."),
]
Reasons = Annotated[
    int | None,
    Option("--reasons", metavar="N", min=1, max=1000, help="Add the N columns that did most to each answer."),
]
Report = Annotated[str | None, Option("--report", metavar="PAGE.html", help="Also write a page for reviewers.")]
Threads = Annotated[int | None, Option("--threads", metavar="N", min=1, max=1024, help="Default: one for each core.")]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster. Needs hedgerow[dask].")
]

# These default to 0 and False.
Seed = Annotated[int, Option("--seed", metavar="N", min=0, max=2**32 - 1, help="The seed of every random choice.")]
Strict = Annotated[bool, Option("--strict", help="Exit with status 3 if more is missed than alpha allows.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of text.")]
NoFeedCheck = Annotated[
    bool, Option("--no-feed-check", help="Go on even if a column has changed its unit, or is all blank or 0.")
]


@dataclass(frozen=True)
class FileOptions:
    """How to read a table."""

    separator: Annotated[str | None, Option(metavar="CHAR", help="The field separator, or 'tab'.")] = None
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")] = None
    dates: Annotated[str | None, Option(metavar="ORDER", help="day-first or month-first.")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text encoding, such as cp1251.")] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None

    def read_options(self) -> ReadOptions:
        given: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(FileOptions)}
        return ReadOptions(**given, categories=tuple(getattr(self, "categories", None) or ()))


@dataclass(frozen=True, kw_only=True)
class Inputs(FileOptions):
    """A saved model, and the table to use it on."""

    model_path: ModelPath
    data: DataPath
    threads: Threads = None
    no_feed_check: NoFeedCheck = False

    def open(self, output: str | None = None, *other_inputs: str | None) -> "Job":
        """Check that the table ``output`` can be written without harming an input, and load the model."""
        from hedgerow.cli.jobs import Job

        return Job(self, output, [self.model_path, self.data, *filter(None, other_inputs)])


@dataclass(frozen=True)
class TrainingFileOptions(FileOptions):
    """How to read a table whose columns' types are still to be learnt."""

    categories: Annotated[
        list[str] | None, Option("--category", metavar="COL", help="Read this column as categories. Repeatable.")
    ] = None


@dataclass(frozen=True)
class Roles:
    """The columns of a training table that are not features."""

    target: Annotated[str, Option(metavar="COL", help="The column of true labels or values.")]
    drop: Annotated[list[str] | None, Option(metavar="COL", help="Leave this column out. Repeatable.")] = None
    group: Annotated[
        str | None,
        Option(metavar="COL", help="Keep rows that share this column's value, such as a customer, together."),
    ] = None


def parse_per_class(option: str, given: list[str] | None, labels: Any) -> float | dict[str, float] | None:
    """One number, or numbers by label, from repeats of ``0.05`` and ``label=0.05``; None if there were none.

    Beside labelled numbers, a plain one goes to the rest of ``labels``.
    """
    numbers: dict[str | None, float] = {}
    for text in given or ():
        name, equals, number = text.rpartition("=")
        label = name.strip() if equals else None
        require(label not in numbers, f"{option} is given twice" + (f" for {label!r}." if equals else "."))
        try:
            numbers[label] = float(number)
        except ValueError:
            raise HedgerowError(
                f"{option} {text!r} is not allowed: give a number such as 0.05, or LABEL=0.05."
            ) from None
    rest = numbers.pop(None, None)
    named = {str(label): number for label, number in numbers.items()}
    if not named:
        return rest
    return named if rest is None else dict.fromkeys(map(str, labels), rest) | named


def parse_alpha(given: list[str] | None, labels: Any) -> float | dict[str, float] | None:
    """The ``alpha`` that ``--alpha`` asks for, checked against ``labels``, which is None for a quantity."""
    import numpy as np

    from hedgerow.conformal.pvalues import class_alphas

    alpha = parse_per_class("--alpha", given, () if labels is None else labels)
    require(
        labels is not None or not isinstance(alpha, dict), "--alpha takes no label, since the target is a quantity."
    )
    if alpha is not None:
        class_alphas(alpha, np.asarray([0] if labels is None else labels))
    return alpha


def parse_prevalence(given: list[str] | None) -> dict[str, float] | None:
    shares = parse_per_class("--prevalence", given, ())
    if isinstance(shares, float) or any("=" not in text for text in given or ()):
        raise HedgerowError("--prevalence needs a label, as in fraud=0.002.")
    return shares
