"""The commands that run the app, here or on a Space: serve and deploy."""

import os
from argparse import Namespace
from dataclasses import replace

from estimator import InputError
from leaderboard.cli.terminal import say
from leaderboard.common.settings import Settings, check_repo


def serve(arguments: Namespace) -> None:
    from leaderboard.ui.server import launch

    settings = Settings.from_environment()
    launch(replace(settings, suite=tuple(arguments.suite or settings.suite)))


def deploy(arguments: Namespace) -> None:
    from huggingface_hub import get_token

    from leaderboard.hosting.deploy import PAID_PLAN, Deployment, app_files, check_space_token

    space = check_repo(arguments.space, repr(arguments.space))
    dataset = check_repo(arguments.dataset or f"{space}-data", "--dataset")
    deployment = Deployment(space, dataset, arguments.admin, Settings.from_environment().home / "mirror")
    token = get_token() or ""
    check_space_token(space_token := os.environ.get("TINYBOARD_SPACE_TOKEN", "").strip() or token, dataset)
    steps = deployment.steps(token, space_token)
    say(PAID_PLAN)
    if arguments.dry_run:
        say("\n".join(f"Would {step.description}" for step in steps))
        say("\n".join(f"  {path}" for path in app_files()))
        say(f"The board would be at {deployment.address}")
        return
    if not token:
        raise InputError("Deploying needs a Hub token that may write. Set HF_TOKEN to one from your Hub settings.")
    for step in steps:
        step.run()
        say(f"Done: {step.description}")
    say(f"Once it is built, the board is at {deployment.address}")
