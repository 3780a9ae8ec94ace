"""Runs that go on past the tiny items, in a seeded random order: their score, and the decision between two."""
