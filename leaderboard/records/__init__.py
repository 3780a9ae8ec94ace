"""Stored records: their two kinds, their schema, and what may leave an upload."""

from leaderboard.records.kinds import Record, Submission, Withdrawal, decode, encode, timestamp

__all__ = ["Record", "Submission", "Withdrawal", "decode", "encode", "timestamp"]
