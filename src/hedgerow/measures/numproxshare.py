from hedgerow.measures.numprox import NumProx


class NumProxShare(NumProx):
    """1 - u(y) / sum of u, where u(c) is the share of class c's rows whose proximity is above ``theta``.

    The score is 1 when the sum is 0. It equals r / (1 + r) for the ratio r = (sum of the other u) / u(y), which is
    ranked in its place. Unlike the printed numProx, it does not favour the larger class.
    """

    name = "numProxShare"
    contrast = True
    per_capita = True
