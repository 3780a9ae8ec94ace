"""The board: submissions scored under one calibration, beside published scores, ranked and filtered."""
