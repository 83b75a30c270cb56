"""Fetching datasets from the Hugging Face Hub, and publishing releases there."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from hotc_modal.errors import DataError, HotcError
from hotc_modal.files import StrPath
from loaders.release.layout import CARD, MANIFEST, OWN_FILE

_REPOSITORY = r"\w[\w.-]*/\w[\w.-]*"
_ADDRESS = re.compile(
    rf"(?P<prefix>hf://datasets/|https://huggingface\.co/datasets/)?(?P<repository>{_REPOSITORY})"
    r"(?:(?:@|(?(prefix)/tree/|@))(?P<revision>[\w./%-]*\w))?/?",
    re.ASCII,
)


def parse_address(source: StrPath) -> tuple[str, str | None] | None:
    """Give the repository and revision that `source` names, or None for a local path.

    A mistyped path is not sent to the Hub if it is a `Path`, or if its first folder exists.
    """
    found = _ADDRESS.fullmatch(source.strip()) if isinstance(source, str) else None
    if not found or (not found["prefix"] and Path(found["repository"]).parent.exists()):
        return None
    return found["repository"], found["revision"] and unquote(found["revision"])


def locate(source: StrPath, patterns: list[str] | None = None) -> Path:
    """Give a local path as it is, and for a Hub dataset the cached folder with its files that match `patterns`."""
    if (address := parse_address(source)) is None:
        if not (path := Path(source).expanduser()).exists():
            raise DataError(f"{path}: no such file or folder; check the path, or write hf://datasets/OWNER/NAME")
        return path
    from huggingface_hub import snapshot_download

    with _reported(source):
        return Path(snapshot_download(address[0], repo_type="dataset", revision=address[1], allow_patterns=patterns))


def terms(source: StrPath, folder: Path) -> tuple[str | None, str | None]:
    """Give the licence and a credit for what was fetched from the Hub into `folder`, so that they stay with it."""
    if (address := parse_address(source)) is None:
        return None, None
    card = (folder / CARD).read_text("utf-8", "replace") if (folder / CARD).is_file() else ""
    stated = re.search(r"^license:[\s\"'-]*([\w.-]+)", card.partition("\n---")[0], re.MULTILINE)
    return stated[1] if stated else None, f"The authors of the Hub dataset {address[0]}, revision {folder.name}"


def check_repository(repository: str) -> None:
    """Refuse what cannot name a dataset to publish to."""
    if not re.fullmatch(_REPOSITORY, repository, re.ASCII):
        raise HotcError(f"{repository!r} does not name a Hub dataset; write OWNER/NAME")


def publish(folder: Path, data_files: Sequence[str], repository: str, public: bool = False) -> str:
    """Upload a release's own files in one commit, and give the address of that revision.

    A new repository is private unless `public`; an existing one keeps its visibility.
    """
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

    check_repository(repository)
    if not (folder / CARD).is_file():
        raise DataError(f"{folder / CARD}: the card is missing; restore it, or export again with --overwrite")
    api, names = HfApi(), [*data_files, CARD, MANIFEST]
    with _reported(repository):
        api.create_repo(repository, repo_type="dataset", private=not public, exist_ok=True)
        present = set(api.list_repo_files(repository, repo_type="dataset"))
        ours = {name for name in present if re.fullmatch(OWN_FILE, name)}
        if present - {".gitattributes", CARD} and not (ours and MANIFEST in present):
            raise HotcError(f"{repository}: holds another dataset; publish under a new name")
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(name, folder / name) for name in names),
            *map(CommitOperationDelete, sorted(ours - set(names))),
        ]
        commit = api.create_commit(repository, operations, commit_message="Publish annotations", repo_type="dataset")
    return f"{repository}@{commit.oid}"


@contextmanager
def _reported(source: StrPath) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.RevisionNotFoundError:
        raise DataError(f"{source}: the Hub dataset has no such revision; check what follows the @") from None
    except errors.GatedRepoError:
        raise DataError(f"{source}: a gated dataset; ask for access on its page, then run `hf auth login`") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise DataError(
            f"{source}: neither a folder nor a Hub dataset that you can reach; check the name, or run `hf auth login`"
        ) from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        remedy = "run `hf auth login` with a token that allows this" if status in (401, 403) else "try again later"
        raise DataError(f"{source}: the Hub answered {status} {error.server_message or ''}; {remedy}") from None
    except Exception as error:
        if isinstance(error.__cause__, errors.BadRequestError):  # A refused card comes as a plain ValueError.
            cause = textwrap.shorten(str(error), 200)
            raise DataError(f"{source}: {cause}; correct {CARD}, or export again with another --license") from None
        # The library passes on the errors of its HTTP client, which is another package from one version to the next.
        is_network = type(error).__module__.startswith("httpx")
        if not (is_network or isinstance(error, errors.LocalEntryNotFoundError | errors.OfflineModeIsEnabled)):
            raise
        raise DataError(f"{source}: the Hub cannot be reached; check the connection, or give a local folder") from None
