"""The estimators that users fit. They read a table once, and join a model to a calibration."""
