"""Measures that score a row from its own support for each class."""

from hedgerow.conformal.measures.base import VoteMeasure


class Probability(VoteMeasure):
    """1 minus the mean leaf share of the label; for another library's model, 1 minus its ``predict_proba``."""

    name = "probability"


class RfP(VoteMeasure):
    """1 minus the share of trees that vote for the label (Bhattacharyya, section 3.2)."""

    name = "rfP"
    hard = True
