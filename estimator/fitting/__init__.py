"""Fit a calibration from per-item results, and measure it. Only `tinyboard calibrate` needs this package."""
