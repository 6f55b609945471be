"""A pool holds calibration rows in the form that ranks a new row among them fastest. It never sees a model."""
