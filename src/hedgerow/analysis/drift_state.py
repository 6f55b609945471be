"""What a monitor carries from one run to the next, and its JSON file."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hedgerow.analysis.martingales import KINDS, Martingale
from hedgerow.analysis.repeats import SeenBatches
from hedgerow.classifier.estimator import ConformalForestClassifier
from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.pvalues import check_level
from hedgerow.core.settings import whole_number
from hedgerow.core.types import Array
from hedgerow.modelfile.codec import encode
from hedgerow.schemes.stages import Staged
from hedgerow.tables.atomic import FilePath, whole_file

_FORMAT = "hedgerow monitor 1"
_MOST_BYTES = 2**26


def fingerprint(model: ConformalForestClassifier) -> str:
    """A digest of the calibration, which changes with the forest and with every row added."""
    calibration, arrays = model.calibration_, dict[str, Array]()
    pools = [stage.pools for stage in calibration.stages] if isinstance(calibration, Staged) else calibration
    digest = hashlib.sha256(json.dumps([encode(pools, arrays), model.seed_, list(map(str, model.classes_))]).encode())
    for array in arrays.values():
        digest.update(array.tobytes())
    return digest.hexdigest()


@dataclass
class State:
    model: str
    false_alarm: float
    martingales: list[Martingale]
    seen: SeenBatches

    def write(self, path: FilePath) -> None:
        content = {
            "format": _FORMAT,
            "model": self.model,
            "false_alarm": self.false_alarm,
            "martingales": [vars(martingale) for martingale in self.martingales],
            "seen": self.seen.entries,
        }
        with whole_file(path) as file:
            file.write(json.dumps(content, allow_nan=False, default=np.ndarray.tolist).encode())

    @classmethod
    def read(cls, path: FilePath) -> Self:
        try:
            with open(path, "rb") as file:
                content = json.loads(file.read(_MOST_BYTES))
            require(content["format"] == _FORMAT, "unknown format")
            seen = SeenBatches([(whole_number("length", length), int(check)) for length, check in content["seen"]])
            martingales = [_martingale(**fields) for fields in content["martingales"]]
            return cls(content["model"], check_level(content["false_alarm"]), martingales, seen)
        except OSError as error:
            raise HedgerowError(f"Cannot read {path}: {error.strerror or error}.") from error
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            raise HedgerowError(f"Cannot load {path}: it is damaged or not a monitor's state.") from error


def _martingale(counts: Any, log_bets: Any, rows: Any, peak: Any, alarm: Any, kind: Any) -> Martingale:
    fresh, rows = Martingale.start(), whole_number("rows", rows, 0, 2**62)
    counts = np.array(counts, np.int64).reshape(fresh.counts.shape)
    log_bets = np.array(log_bets, np.float64).reshape(fresh.log_bets.shape)
    require((counts >= 0).all() and np.isfinite([*log_bets.flat, float(peak)]).all(), "a number is out of range")
    alarm, kind = whole_number("alarm", alarm, 0, rows), whole_number("kind", kind, 0, len(KINDS) - 1)
    return Martingale(counts, log_bets, rows, float(peak), alarm, kind)
