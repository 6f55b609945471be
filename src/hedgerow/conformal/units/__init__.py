"""Rows that belong together: copies, groups and blocks of time.

All of them break calibration in one way: a row is scored by trees that saw its twin. So a unit's rows stay on one side
of every split, fold and bag, and weights make a pool count each unit once.
"""
