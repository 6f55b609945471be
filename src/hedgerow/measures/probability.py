from hedgerow.measures.base import VoteMeasure


class Probability(VoteMeasure):
    """1 minus the mean leaf share of the label; for another library's model, 1 minus its ``predict_proba``."""

    name = "probability"
