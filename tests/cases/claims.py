"""Two small tables of claims, to be saved in many ways."""

import numpy as np
import polars as pl


def make_claims(rows, seed):
    random = np.random.default_rng(seed)
    fraud = random.random(rows) < 0.2
    columns = {
        "city": random.choice(["Paris", "Lyon", "Nice"], rows),
        "amount": (random.normal(1300, 100, rows) + 250 * fraud).round(2),
        "age": random.integers(18, 80, rows),
        "label": np.where(fraud, "fraud", "ok"),
    }
    return pl.DataFrame(columns)


TRAIN, NEW = make_claims(400, 0), make_claims(120, 1)
