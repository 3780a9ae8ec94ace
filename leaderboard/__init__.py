"""The leaderboard: submissions, stores, ranking, figures, the page and the command line."""
