"""The leaderboard: submissions, stores, ranking, figures, the page and the command line."""

from estimator import moved

moved.keep_paths(
    __name__,
    {
        **{name: f"common.{name}" for name in ("display", "errors", "settings")},
        **{name: f"hosting.{name}" for name in ("accounts", "deploy", "remote", "service")},
        "accuracy": "reports.accuracy",
        "drafts": "records.drafts",
        "hub_calls": "stores.hub_calls",
        "public_run": "records.format1 records.public",
        "records.likeness": "records.duplicates",
        "ui.lean": "ui.gradio_patches",
    },
)
