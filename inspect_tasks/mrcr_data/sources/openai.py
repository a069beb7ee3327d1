"""OpenAI's release: the Hugging Face dataset `openai/mrcr` (MIT)."""

import errno
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.inputs.secrets import with_public_urls
from inspect_tasks.model_calls.tokens import MOST_CHARS_PER_TOKEN
from inspect_tasks.mrcr_data.bins import ALL, BY_LABEL, TO_1M
from inspect_tasks.mrcr_data.files.binning import select_by_length
from inspect_tasks.mrcr_data.files.cache import (
    cache_path,
    file_sha256,
    read_small_file,
    write_small_file,
    writing_to,
)
from inspect_tasks.mrcr_data.files.converted import CachedFile, SourceFile, cached_file
from inspect_tasks.mrcr_data.files.downloading import Approve, with_retries
from inspect_tasks.mrcr_data.origins import PINNED, Origin
from inspect_tasks.mrcr_data.rows import Data, Entry, digest, row_id
from inspect_tasks.mrcr_data.selection import NEEDLES, Available, Filters, Selection

REPOSITORY = "openai/mrcr"
AVAILABLE = Available(NEEDLES, TO_1M)

_ROWS_PER_FILE = 400
_ROWS_PER_BLOCK = 100
# The pinned rows of each needle count lie in these blocks: the bin, and its mean prompt tokens.
_BLOCKS = (
    ("128k-256k", 193_228),
    ("16k-32k", 23_977),
    ("256k-512k", 379_571),
    ("32k-64k", 48_391),
    ("4k-8k", 5_827),
    ("512k-1m", 791_030),
    ("64k-128k", 94_033),
    ("8k-16k", 12_021),
)
_ONE_BIN_LOWER = {
    2: {170, 338, 349, 393, 733},
    4: {100, 134, 149, 345, 370, 739, 748, 775},
    8: {103, 152, 739, 742, 762, 767, 773, 776},
}
_HUB_SECONDS = 10
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.ENOTDIR)

logger = logging.getLogger(__name__)


def pinned_entries() -> Iterator[Entry]:
    """Every row of the pinned revision, known without a download."""
    for needles in NEEDLES:
        for row in range(len(_BLOCKS) * _ROWS_PER_BLOCK):
            label, tokens = _BLOCKS[row // _ROWS_PER_BLOCK]
            bin = BY_LABEL[label]
            if row in _ONE_BIN_LOWER[needles]:
                tokens = bin.low
                bin = TO_1M[TO_1M.index(bin) - 1]
            id = row_id(needles, row)
            yield Entry(id=id, needles=needles, row=row, bin=bin, tokens=tokens, conversation=id)


def load(filters: Filters, revision: str, approve: Approve | None = None) -> Data:
    # Another revision's rows may lie in any bin.
    selection = filters.resolve(AVAILABLE if revision == PINNED else Available(NEEDLES, ALL))
    commit, names = (PINNED, []) if revision == PINNED else _resolve(revision)
    origin: Origin = {"source": "openai", "revision": commit}
    if commit == PINNED:
        return _load_pinned(filters.resolve(AVAILABLE), origin, approve)
    if any("/" not in name for name in names):
        logger.warning(
            f"revision={revision} of {REPOSITORY} is from before the fix of 2025-12-05: about 10% of its "
            "rows have too many needles and 5% a wrong answer. Its scores are not comparable with later ones."
        )
    files = []
    for needles in selection.needles:
        own = [name for name in names if name.startswith(f"{needles}needle")]
        if not own:
            raise InputError(f"revision={revision} of {REPOSITORY} has no file for needles={needles}.")
        files += [_file(commit, name, approve) for name in own]
    return select_by_length(files, selection, origin)


def _load_pinned(selection: Selection, origin: Origin, approve: Approve | None) -> Data:
    files: dict[str, CachedFile] = {}
    rows = []
    table = list(pinned_entries())
    for entry in selection.apply(table):
        part, index = divmod(entry.row, _ROWS_PER_FILE)
        name = f"{entry.needles}needle/{entry.needles}needle_{part}.parquet"
        if name not in files:
            files[name] = _file(PINNED, name, approve)
            with_its_needles = [each for each in table if each.needles == entry.needles]
            _check_against_the_table(files[name], name, with_its_needles[part * _ROWS_PER_FILE :])
        file = files[name]
        known = {field: value for field, value in vars(entry).items() if field != "conversation"}
        rows.append(file.row(file.records[index], **known))
    return Data(rows, origin)


def _check_against_the_table(file: CachedFile, name: str, entries: list[Entry]) -> None:
    """Refuse a file whose rows, selected or not, cannot be the first of these entries of the table."""
    remedy = f"Check HF_ENDPOINT, and delete {file.folder} and the downloaded file."
    if len(file.records) != _ROWS_PER_FILE:
        raise InputError(
            f"{name} has {len(file.records)} rows, but has {_ROWS_PER_FILE} in the pinned revision of "
            f"{REPOSITORY}. {remedy}"
        )
    for entry, record in zip(entries, file.records, strict=False):
        if record.chars > entry.bin.high * MOST_CHARS_PER_TOKEN:
            raise InputError(
                f"Row {entry.id} in {name} has {record.chars:,} characters, too many for the bin "
                f"{entry.bin.label} that it has in the pinned revision of {REPOSITORY}. {remedy} To bin "
                "these rows by their length, give the file as -T source=PATH."
            )


def _file(commit: str, name: str, approve: Approve | None) -> CachedFile:
    folder = cache_path("openai", commit, Path(name).stem)
    return cached_file(folder, name, partial(_downloaded, commit, name, approve))


@contextmanager
def _downloaded(commit: str, name: str, approve: Approve | None) -> Iterator[SourceFile]:
    """Provide a file from the hub's cache, after downloading it if it is not there."""
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(REPOSITORY, name, revision=commit, repo_type="dataset")
    path = Path(found) if isinstance(found, str) else _download(commit, name, approve)
    sha256 = file_sha256(path)
    remedy = (
        f"To download it again, run: hf download {REPOSITORY} {name} --repo-type dataset --revision {commit} "
        "--force-download"
    )
    if _published_sha256(commit, name) not in (None, sha256):
        raise InputError(f"{path} is damaged: its SHA-256 is not the one that the hub lists. {remedy}")
    try:
        yield SourceFile(path, ".parquet", sha256, published=True)
    except InputError as error:
        raise InputError(f"{error} The file {path} may be damaged. {remedy}") from None


def _download(commit: str, name: str, approve: Approve | None) -> Path:
    from huggingface_hub import constants, hf_hub_download

    fetch = partial(hf_hub_download, REPOSITORY, name, repo_type="dataset", revision=commit)
    with writing_to(Path(constants.HF_HUB_CACHE)):
        try:
            size = with_retries(_size_on_the_hub, commit, name)
            if approve:
                approve(size)
            return Path(with_retries(fetch))
        except Exception as error:
            if isinstance(error, InputError) or (isinstance(error, OSError) and error.errno in _DISK_ERRORS):
                raise
            raise _unreachable(name, error) from error


def _size_on_the_hub(commit: str, name: str) -> int:
    """A file's size in bytes. Where the hub is out of reach this fails soon, so it precedes other requests.

    A download would retry for minutes, and `get_paths_info` has no timeout.
    """
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(REPOSITORY, name, repo_type="dataset", revision=commit)
    return get_hf_file_metadata(url, timeout=_HUB_SECONDS).size or 0


def _published_sha256(commit: str, name: str) -> str | None:
    """The checksum that the hub lists for a file; None offline, or where a mirror lists none."""
    from huggingface_hub import HfApi, RepoFile

    with suppress(Exception):
        _size_on_the_hub(commit, name)
        (file,) = HfApi().get_paths_info(REPOSITORY, name, repo_type="dataset", revision=commit)
        if isinstance(file, RepoFile) and file.lfs:
            return file.lfs.sha256
    return None


def _resolve(revision: str) -> tuple[str, list[str]]:
    """A revision's commit and data files. Offline, a branch or tag means what it meant last."""
    last_answer = cache_path("openai", "revisions", digest(revision))
    commit = ""
    names: list[str] = []
    with suppress(ValueError):
        commit, names = TypeAdapter(tuple[str, list[str]]).validate_json(read_small_file(last_answer))
    if not commit.startswith(revision):
        try:
            commit, names = _ask_hub(revision)
            write_small_file(last_answer, json.dumps([commit, names]))
        except InputError:
            if not commit:
                raise
            logger.warning(f"The hub did not resolve revision={revision}; using {commit}, as last time.")
    return commit, names


def _ask_hub(revision: str) -> tuple[str, list[str]]:
    """A revision's commit and its Parquet files. If some are in folders, only those count."""
    from huggingface_hub import HfApi
    from huggingface_hub.errors import RevisionNotFoundError

    try:
        info = with_retries(HfApi().dataset_info, REPOSITORY, revision=revision, timeout=_HUB_SECONDS)
    except RevisionNotFoundError:
        raise InputError(
            f"revision={revision!r} is not a commit, branch or tag of {REPOSITORY}. The default is {PINNED}."
        ) from None
    except Exception as error:
        raise _unreachable("the list of files", error) from error
    names = sorted(file.rfilename for file in info.siblings or [] if file.rfilename.endswith(".parquet"))
    commit = info.sha or revision
    in_folders = [name for name in names if "/" in name]
    return commit, in_folders or names


def _unreachable(what: str, error: Exception) -> InputError:
    cause = f"{type(error).__name__}: {with_public_urls(str(error))[:200]}"
    return InputError(
        f"Could not download {what} of {REPOSITORY} from Hugging Face, and the data is not in the cache "
        f"({cause}). Without a network, use -T source=synthetic, or local files with -T source=PATH."
    )
