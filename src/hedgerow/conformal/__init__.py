"""Conformal prediction: measures, pools of calibration rows, schemes, p-values and guarantees."""
