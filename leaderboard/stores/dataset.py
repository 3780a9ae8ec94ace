"""The few things that the store asks of a Hub dataset."""

import hashlib
from collections.abc import Iterable, Mapping

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_session, hf_hub_url
from huggingface_hub.errors import RepositoryNotFoundError
from huggingface_hub.hf_api import RepoFile
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from leaderboard.stores.hub_calls import RetryPolicy
from leaderboard.stores.transport import TransientError


def blob_id(content: bytes) -> str:
    """Return the name that git, and so the Hub's listing, gives to this content."""
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()


def is_content_of(blob: str, content: bytes) -> bool:
    """Return whether the content has this name: its git blob id, or its SHA-256 if the Hub keeps it outside git."""
    return blob == (hashlib.sha256(content).hexdigest() if len(blob) == 64 else blob_id(content))


class Dataset:
    def __init__(self, repo: str, token: str | None, retry_policy: RetryPolicy) -> None:
        self.repo, self._retry_policy = repo, retry_policy
        self._api = HfApi(token=token, library_name="tinyboard")

    def head(self) -> str | None:
        """Return the latest commit, or None if the dataset does not exist."""

        def ask() -> str | None:
            try:
                return self._api.dataset_info(self.repo, expand=["sha"]).sha
            except RepositoryNotFoundError:
                return None

        return self._retry_policy.call(ask)

    def create(self) -> None:
        self._retry_policy.call(
            lambda: self._api.create_repo(self.repo, repo_type="dataset", private=False, exist_ok=True)
        )

    def listing(self, commit: str) -> dict[str, str]:
        """Return the blob of each path."""
        entries = self._retry_policy.call(
            lambda: list(self._api.list_repo_tree(self.repo, repo_type="dataset", revision=commit, recursive=True))
        )
        files = (entry for entry in entries if isinstance(entry, RepoFile))
        return {file.path: file.lfs.sha256 if file.lfs else file.blob_id for file in files}

    def download(self, commit: str, path: str, blob: str) -> bytes:
        """Download a file with one GET. `hf_hub_download` would add a HEAD for what the listing has already told."""
        url = hf_hub_url(self.repo, path, repo_type="dataset", revision=commit, endpoint=self._api.endpoint)

        def get() -> bytes:
            response = get_session().get(url, headers=build_hf_headers(token=self._api.token))
            hf_raise_for_status(response)
            if not is_content_of(blob, response.content):
                raise TransientError("a download arrived damaged")
            return response.content

        return self._retry_policy.call(get)

    def commit_once(
        self, message: str, files: Mapping[str, bytes], deleted: Iterable[str] = (), parent: str | None = None
    ) -> None:
        """Try a commit once, within `RetryPolicy.call`. A failed one may have happened, so look before trying again."""
        additions = [CommitOperationAdd(path, content) for path, content in files.items()]
        operations = [*additions, *map(CommitOperationDelete, deleted)]
        self._api.create_commit(
            self.repo,
            operations,  # type: ignore[arg-type]
            commit_message=message,
            repo_type="dataset",
            parent_commit=parent,
        )
