"""Fitted functions and the estimators that they define. Pure arithmetic on many runs at once, one to a row."""
