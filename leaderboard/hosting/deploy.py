"""Put the app on a Hugging Face Space, with its dataset."""

import configparser
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, constants

import estimator
from estimator import InputError
from estimator.resources import DATA
from leaderboard.common.errors import StoreError
from leaderboard.common.files import PACKAGE, TOP, TOP_FILES
from leaderboard.stores.hub import HubStore
from leaderboard.stores.hub_calls import HubError, RetryPolicy

PAID_PLAN = "A Gradio Space needs a paid Hub plan. Without one, use your own server, as docs/guides/hosting.md shows."
_FOLDERS = {"estimator": Path(estimator.__file__).resolve().parent, "leaderboard": PACKAGE, "data": DATA}
_SUFFIXES = (".py", ".typed", ".json", ".csv", ".toml", ".yaml", ".md", ".css", ".js", ".html")


def app_files() -> dict[str, Path]:
    """Return what the Space needs, by its path there. Nothing else in a checkout is uploaded."""
    files = {name: TOP / name for name in TOP_FILES}
    for name, folder in _FOLDERS.items():
        for file in sorted(folder.rglob("*")):
            inner = file.relative_to(folder)
            if file.suffix in _SUFFIXES and not any(part.startswith(("_data", "_space", ".")) for part in inner.parts):
                files[f"{name}/{inner.as_posix()}"] = file
    return files


def _expires(token: str) -> bool:
    """Return whether a token is from a sign-in: by its form, or by what `hf auth login` noted beside it."""
    stored = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error):
        stored.read(constants.HF_STORED_TOKENS_PATH, "utf-8")
    noted = (entry for entry in stored.values() if entry.get("hf_token") == token)
    return token.startswith("hf_oauth_") or any("expires_at" in entry or "refresh_token" in entry for entry in noted)


def check_space_token(token: str, dataset: str) -> None:
    if _expires(token):
        raise InputError(
            "The Space would get a token from a sign-in, as that of `hf auth login` is. It expires within 30 days, "
            f"and the board could then no longer save. At {constants.ENDPOINT}/settings/tokens, make a fine-grained "
            f"token that may write to the repositories of {dataset.partition('/')[0]}, or just to {dataset} if that "
            "exists. Put it in TINYBOARD_SPACE_TOKEN, and deploy again. Nothing was changed."
        )


@dataclass(frozen=True)
class Step:
    description: str
    action: Callable[[], object]

    def run(self) -> None:
        try:
            RetryPolicy(timeout=60, deadline=180).call(self.action)
        except StoreError as error:
            if isinstance(error, HubError) and error.status == 402:
                raise StoreError(f"Could not {self.description}: error 402. Nothing was created. {PAID_PLAN}") from None
            cause = f"{error}." if isinstance(error, HubError) else str(error).removeprefix("Not saved: ")
            raise StoreError(f"Could not {self.description}: {cause} Deploying again is harmless.") from None


@dataclass(frozen=True)
class Deployment:
    space: str
    dataset: str
    admins: list[str]
    mirrors: Path

    @property
    def address(self) -> str:
        return f"{HfApi().endpoint}/spaces/{self.space}"

    def steps(self, token: str, space_token: str) -> list[Step]:
        """Return the steps. The Space is first, as a free account is refused it; its app last, after the dataset."""
        api, space = HfApi(token=token), self.space
        variables = {"TINYBOARD_REPO": self.dataset} | (
            {"TINYBOARD_ADMINS": ",".join(self.admins)} if self.admins else {}
        )

        def setting(name: str, value: str) -> Step:
            return Step(f"set the variable {name} to {value}", lambda: api.add_space_variable(space, name, value))

        return [
            Step(
                f"create the Space {space}, unless it exists",
                lambda: api.create_repo(space, repo_type="space", space_sdk="gradio", private=False, exist_ok=True),
            ),
            Step(
                f"create the dataset {self.dataset}, unless it exists",
                lambda: HubStore(self.dataset, token, self.mirrors).add([]),
            ),
            *(setting(name, value) for name, value in variables.items()),
            Step("set the secret HF_TOKEN", lambda: api.add_space_secret(space, "HF_TOKEN", space_token)),
            Step(f"upload the app's {len(app_files())} files", lambda: self._upload(api)),
        ]

    def _upload(self, api: HfApi) -> None:
        files = app_files()
        present = api.list_repo_files(self.space, repo_type="space")
        stale = [path for path in present if path.split("/")[0] in _FOLDERS and path not in files]
        additions = [CommitOperationAdd(path, file.read_bytes()) for path, file in files.items()]
        operations = [*additions, *map(CommitOperationDelete, stale)]
        api.create_commit(self.space, operations, commit_message="Deploy tinyboard", repo_type="space")  # type: ignore[arg-type]
