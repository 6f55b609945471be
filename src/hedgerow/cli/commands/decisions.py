"""The commands that weigh a table's rows against each other, and so cannot answer batch by batch."""

from typing import Annotated

from typer import Exit, Option

from hedgerow.cli.options import NEEDS_ATTENTION, Inputs, Keep, Output, Reasons
from hedgerow.cli.printing import print_note
from hedgerow.core.errors import require
from hedgerow.tables.atomic import refuse_overwrite

WantedLabels = Annotated[
    list[str] | None,
    Option("--wanted", metavar="LABEL", help="A class to catch. Repeatable. Default: all but the commonest."),
]
Audit = Annotated[
    float | None, Option(metavar="SHARE", help="Also review this share of the accepted rows, drawn at random.")
]
Novelty = Annotated[
    float | None, Option(metavar="P", help="Never accept a row whose novelty is at most this: 0.01; 0 turns that off.")
]


def triage(
    *,
    budget: Annotated[float | None, Option(metavar="SHARE", help="The share of rows that can be reviewed.")] = None,
    miss_rate: Annotated[
        float | None, Option(metavar="SHARE", help="The share of a wanted class that may be accepted.")
    ] = None,
    false_flags: Annotated[
        float | None, Option(metavar="SHARE", help="The share of another class that may be flagged: 0.01; 0 is none.")
    ] = None,
    novelty: Novelty = None,
    audit: Audit = None,
    wanted: WantedLabels = None,
    reasons: Reasons = None,
    policy: Annotated[
        str | None, Option(metavar="MODEL", help="Write the model here with this level fixed, to decide single rows.")
    ] = None,
    output: Output = None,
    keep: Keep = None,
    inputs: Inputs,
) -> None:
    """Accept, review or flag each row, within a review budget.

    With --budget, it states the miss rate that the budget buys. With --miss-rate too, it keeps the miss rate, and exits
    with status 3 if that takes more than the budget. With neither, it follows the model's policy, or else its alpha.
    """
    from hedgerow.analysis.triage import fix_policy, triage

    require(policy != "-", "A model cannot go to standard output: give --policy a file name.")
    if policy is not None:
        refuse_overwrite(policy, [inputs.data])
    job = inputs.open(output, policy)
    table = job.score(keep or (), reasons, wanted or None, with_novelty=True)
    rates = {"budget": budget, "miss_rate": miss_rate, "audit": audit, "false_flags": false_flags, "novelty": novelty}
    result = triage(job.model, table.prediction, wanted=wanted or None, **rates)
    job.write(table.kept, result.columns() | table.reasons.to_dict())
    for line in str(result).splitlines():
        print_note(line)
    if policy is not None and result.within_budget:
        job.save(fix_policy(job.model, result), policy)
        print_note(
            f"Wrote {policy}. It accepts a row whose p_wanted is at most {result.level:.4g}, unless it is novel."
        )
    if not result.within_budget:
        raise Exit(NEEDS_ATTENTION)


def shortlist(
    *,
    fdr: Annotated[float, Option(metavar="SHARE", help="The share of the list that may be wrong, on average.")] = 0.1,
    wanted: WantedLabels = None,
    reasons: Reasons = None,
    output: Output = None,
    keep: Keep = None,
    inputs: Inputs,
) -> None:
    """List the surest cases, with a bounded share of false ones."""
    from hedgerow.analysis.shortlist import shortlist
    from hedgerow.estimators.set_model import as_classifier

    job = inputs.open(output)
    job.model = as_classifier(job.model, by_rows=True)
    table = job.score(keep or (), reasons, wanted or None)
    result = shortlist(job.model, table.prediction, fdr=fdr, wanted=wanted or None)
    job.write(
        table.kept,
        result.columns() | {name: own[result.positions] for name, own in table.reasons.to_dict().items()},
        result.positions,
    )
    print_note(str(result))


def suggest(
    *,
    count: Annotated[int, Option(metavar="N", min=1, help="How many rows to list.")] = 100,
    output: Output = None,
    inputs: Inputs,
) -> None:
    """List the unlabelled rows that fit no class well, to be labelled.

    Their labels may train a model, but must never calibrate one.
    """
    from hedgerow.analysis.labelling import suggest
    from hedgerow.encoding.row_numbers import PICKED
    from hedgerow.estimators.set_model import as_classifier

    job = inputs.open(output)
    job.model = as_classifier(job.model, by_rows=True)
    table = job.score(None)
    positions = suggest(job.model, table.prediction, count)
    results = {"credibility": table.prediction.p[positions].max(axis=1), PICKED: ["credibility"] * len(positions)}
    job.write(table.kept, results, positions)
    print_note(
        "These rows are not a random sample, so they must not calibrate a model. After fitting on their labels, run "
        "'update --replace' on rows drawn at random."
    )
