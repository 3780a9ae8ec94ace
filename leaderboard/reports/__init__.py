"""Results as JSON, tables and documents."""

from leaderboard.reports.scores import flexible_estimate, score_report, with_average

__all__ = ["flexible_estimate", "score_report", "with_average"]
