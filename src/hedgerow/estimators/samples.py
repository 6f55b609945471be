"""From a labelled table to the sample that may calibrate a model: new rows, drawn fairly, each counted once."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from hedgerow.conformal.units.copies import without_copies
from hedgerow.conformal.units.interpolation import refuse_interpolated
from hedgerow.conformal.units.seen import UNGUESSABLE, Seen, information
from hedgerow.core.errors import HedgerowError, RowError, RowsWarning, collected_notes, note
from hedgerow.core.hashing import fingerprints
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.encoding.cells import plain_text
from hedgerow.encoding.column import DATE
from hedgerow.encoding.containers import view
from hedgerow.encoding.frames import column_text, take_rows
from hedgerow.encoding.row_numbers import ID_ROWS
from hedgerow.encoding.schema import Schema
from hedgerow.estimators.base import require_same_length
from hedgerow.estimators.roles import number_feature
from hedgerow.tables.labels import group_codes, known_labels, label_codes


def labelled_sample(
    schema: Schema, rows: Rows, labels: Ints, n_classes: int, groups: Any = None, review_chance: Any = None
) -> Sample:
    """Encoded rows with their labels, and with what tells them and their groups from others."""
    numbers = keys = None
    if groups is not None:
        numbers = group_codes(groups)
        texts = column_text(groups, 0, np.unique(numbers, return_index=True)[1])
        digests = b"".join(
            hashlib.blake2b(plain_text(text).encode(errors="replace"), digest_size=8).digest() for text in texts
        )
        keys = np.frombuffer(digests, "<u8")[numbers]
    require_same_length(len(rows), y=labels, groups=numbers)
    weights = label_weights(review_chance, labels >= 0)
    prints = fingerprints(identifying(schema, rows))
    return Sample(rows, labels, n_classes, numbers, label_weights=weights, fingerprints=prints, group_keys=keys)


def with_stamps(schema: Schema, rows: Rows, labels: Array) -> Schema:
    """The schema with its dates, numeric ids and names of batches marked, if the rest is enough to tell rows apart."""
    if rows.is_sparse or not ID_ROWS <= len(rows) == len(labels):
        return schema
    some = rows.spaced(256).values()
    rises, changes = rows.spaced(256).count_values() - 1, (some[1:] != some[:-1]).sum(axis=0)
    stamps = (rises == len(some) - 1) & (some == np.rint(some)).all(axis=0) & ~rows.categorical
    stamps |= (rises == changes) & (changes > 0) & (changes < 10) & (some[:5] == some[0]).all(axis=0)
    if schema.columns:
        stamps |= np.array([column.kind == DATE for column in schema.columns])[schema.source_column]
    marked = replace(schema, stamps=tuple(np.flatnonzero(stamps).tolist()))
    if not stamps.any() or information(identifying(marked, Rows(some, rows.categorical))) < UNGUESSABLE:
        return schema
    # Columns that follow each other hold less than they seem to. It shows in equal rows with different labels.
    prints = fingerprints(identifying(marked, rows))
    order = np.argsort(prints)
    equal, relabelled = prints[order[1:]] == prints[order[:-1]], np.diff(labels[order]) != 0
    return schema if (equal & relabelled).sum() > max(2, equal.sum() / 20) else marked


def identifying(schema: Schema, rows: Rows) -> Rows:
    """The rows without their ids and stamps, since a copy may have been given new ones."""
    ids = [schema.feature_of(at) for at, column in enumerate(schema.columns) if column.is_id and schema.strict]
    ignored = sorted({*ids, *schema.stamps})
    return rows.without(ignored if len(ignored) < len(schema.categorical) else ())


def independent_rows(schema: Schema, sample: Sample, classes: Array) -> Sample:
    """The sample without its copies. One that holds interpolated rows is refused, unless groups tie them together."""
    distinct = without_copies(replace(sample, rows=identifying(schema, sample.rows)))
    # Rows on lines are a sign of resampling only if another class lacks them.
    if sample.groups is None and sample.n_classes > 1:
        refuse_interpolated(distinct, classes)
    copies = sample.class_sizes() - distinct.class_sizes()
    if (copies > sample.class_sizes() / 4).any():
        note(RowsWarning(int(copies.sum()), "are copies of other rows, so each set of copies counts as one row."))
    return replace(distinct, rows=replace(distinct.rows, matrix=sample.rows.matrix))


def label_weights(review_chance: Any, labelled: Bools) -> Floats | None:
    """One over each row's chance of being labelled, scaled so that the least likely weighs 1, as a new row does.

    A row that the model would miss is one that it would accept, and those have the smallest chance.
    """
    if review_chance is None:
        return None
    chances = checked_chances(review_chance, labelled)
    return np.asarray(chances.min(initial=1) / chances)


def checked_chances(review_chance: Any, labelled: Bools) -> Floats:
    """One number or a column, as a chance for each row. Only those of the ``labelled`` rows have to be given."""
    rows = len(labelled)
    with collected_notes():
        table = view(
            np.full(rows, review_chance) if np.isscalar(review_chance) else review_chance, allow_one_column=True
        )
        schema = Schema.learn(table) if table.n_rows else None
        chances = schema.rows(table).column(number_feature(schema, 0)) if schema else np.empty(0)
    require_same_length(rows, review_chance=chances)
    chances = np.where(labelled | ((chances > 0) & (chances < 1)), chances, 1)
    if len(bad := np.flatnonzero(~((chances > 0) & (chances <= 1)))):
        raise RowError("The review chance of ", int(bad[0]), " must be above 0 and at most 1, since it has a label.")
    return chances


def picking_shown(p: Floats, pool: float, label: Any) -> str | None:
    """A sentence, if rows were picked by their scores, given the p-values ``p`` of those in the commonest class.

    Those of a fair sample are spread evenly up to 1. Drift thins them out gradually, but picking cuts them off.
    """
    top = p.max(initial=0)
    if len(p) < 20 or top > 0.9 or np.mean(p > 0.8 * np.quantile(p, 0.98)) < 0.1 or len(np.unique(p)) < 10:
        return None
    # The chance that none of the new rows is among the most ordinary of the pool's.
    if scipy.stats.binom.pmf(0, int((1 - top) * pool), len(p) / (len(p) + pool)) > 1e-8:
        return None
    return (
        f"These rows seem to have been picked for review: none of class {label!r} is among the {1 - top:.0%} that look "
        "most ordinary, so they hide the cases that nobody reviewed. Review a random audit sample too "
        "(triage --audit), and give each row's review_chance; if every row was labelled, that is 1."
    )


def only_new(sample: Sample, memories: Iterable[Seen | None], needed: bool = False) -> Sample:
    """The sample without the rows and groups that any of ``memories`` has seen. If ``needed``, some must be left."""
    rows, groups = np.zeros((2, len(sample)), bool)
    for seen in filter(None, memories):
        rows, groups = rows | seen.known_rows(sample), groups | seen.known_groups(sample)
    if not (rows | groups).any():
        return sample
    if needed and (rows | groups).all():
        what = "has seen" if rows.all() else "has seen the groups of"
        raise HedgerowError(
            f"The model {what} all {len(sample):,} of these rows, so they cannot calibrate it: give new ones."
        )
    for skipped, why in ((rows, "seen them before"), (groups & ~rows, "seen their groups before")):
        if skipped.any():
            note(RowsWarning(int(skipped.sum()), f"were skipped, because the model has {why}."))
    return sample.take(np.flatnonzero(~(rows | groups)))


def partial_codes(classes: Array, y: Any) -> Ints:
    """Each label's position in ``classes``, or -1 for a blank one, which is not yet known."""
    known = np.flatnonzero(mask := known_labels(y))
    if mask.all():
        return label_codes(classes, y)
    codes = np.full(len(mask), -1)
    try:
        codes[known] = label_codes(classes, take_rows(y, known))
    except RowError as error:
        raise error.at(int(known[error.position])) from None
    note_blanks(len(mask) - len(known), "label")
    return codes


def note_blanks(rows: int, what: str) -> None:
    if rows:
        note(RowsWarning(rows, f"have a blank {what}, and count as not yet known."))
