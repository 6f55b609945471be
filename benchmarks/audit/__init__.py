"""Check by repeated trials that each model errs no more than it promises. docs/audit.md has the results."""
