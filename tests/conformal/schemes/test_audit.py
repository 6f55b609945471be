"""A quick part of the validity audit."""

from dataclasses import replace

import pytest

from benchmarks.audit.cases import controls, hard_simulations, options
from benchmarks.audit.scenarios import HARD
from benchmarks.audit.trials import run_case
from benchmarks.audit.verdicts import Verdict


@pytest.fixture(scope="module")
def cells():
    small = [case for case in hard_simulations() if case.scenario in (*HARD, "groups", "segments")]
    small += options()
    faults = [replace(case, repeats=min(case.repeats, 60)) for case in controls() if case.fault != "level"]
    return [cell for case in faults + [replace(case, repeats=8) for case in small] for cell in run_case(case)]


def test_no_promise_is_broken_and_every_planted_fault_is_caught(cells):
    verdict = Verdict(cells)
    assert verdict.passed, verdict.report()
    assert len(verdict.caught) == 3


def test_a_broken_default_fails_the_audit_and_is_named(cells):
    broken = [cell._replace(case=replace(cell.case, forest="default", fault=None)) for cell in cells[:12]]
    verdict = Verdict(cells + broken)
    assert not verdict.passed
    assert "calibrated on its training rows; default" in verdict.report().partition("### Failures")[2]
