"""Scoring a classifier on a labelled set: the results of `evaluate` and `crossval`, and their page."""
