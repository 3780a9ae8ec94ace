"""Errors, settings and wording that the whole app shares."""
