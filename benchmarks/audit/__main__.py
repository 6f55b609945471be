"""Run the validity audit. The exit status is 1 if a promise is broken or a planted fault goes unnoticed."""

import argparse
from pathlib import Path

from joblib import Parallel, delayed

from benchmarks.audit.cases import all_cases
from benchmarks.audit.trials import run_case
from benchmarks.audit.verdicts import Verdict
from hedgerow.core.progress import show_progress, track


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.audit", description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real tables; without it, only scikit-learn's are used")
    parser.add_argument("--jobs", type=int, default=-1, help="the number of processes; results do not depend on it")
    parser.add_argument(
        "--effort", type=float, default=1.0, help="a factor on the repeats of models other than the default"
    )
    parser.add_argument("--only", choices=("classes", "quantities"), help="audit one kind of model")
    options = parser.parse_args()
    cases = all_cases(options.data, options.effort)
    cases = [case for case in cases if options.only in (None, "quantities" if case.regression else "classes")]
    results = Parallel(options.jobs, return_as="generator")(delayed(run_case)(case) for case in cases)
    with show_progress():
        verdict = Verdict([cell for cells in track(results, len(cases), "Auditing") for cell in cells])
    print(verdict.report())
    return 0 if verdict.passed else 1


if __name__ == "__main__":
    raise SystemExit(main())
