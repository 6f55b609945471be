from hedgerow.measures.base import VoteMeasure


class RfP(VoteMeasure):
    """1 minus the share of trees that vote for the label (Bhattacharyya, section 3.2)."""

    name = "rfP"
    hard = True
