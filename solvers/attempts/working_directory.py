"""Saves a sandbox's working directory before a check's commands, and puts it back after them.

It puts back all or nothing. The copy is kept in memory, where no attempt can read it.
"""

import io
import re
import stat
import tarfile
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from inspect_ai.util import ExecResult, SandboxEnvironment

from inspect_tasks.inputs.arguments import InputError

MOST_ENTRIES = 20_000
MOST_BYTES = 50_000_000

Exec = Callable[..., Awaitable[ExecResult[str]]]

_SECONDS = 120
_TAR_BYTES_FOR_A_FILE = 1024
# GNU's and BusyBox's stat take -c, and macOS's takes -f. Each gives the mode, the size and the last change.
# Where the working directory is /, the system's own folders are no part of it.
_LIST = """
if stat -c %s . >/dev/null 2>&1; then how='-c%f %s %z|%n'; else how='-f%Xp %z %Fc|%N'; fi
stat "$how" . >/dev/null && find . -prune >/dev/null || exit 1
system=; [ "$PWD" = / ] && for name in bin dev etc lib lib64 opt proc run sbin sys usr var; do
  system="$system -path ./$name -prune -o"; done
find . -xdev $system ! -path . ! -path '*\n*' -exec stat "$how" {} + 2>/dev/null | $1
"""
_LINE = re.compile(r"^([0-9a-f]+) (\d+) ([^|\n]*)\|(\./.+)$", re.MULTILINE)
# BusyBox's tar may not read a list of names, so the lines of the input become its arguments.
_ARCHIVE = 'set -f; IFS="\n"; file=$(mktemp) && echo "$file" && tar -cf "$file" $(cat)'


class _Entry(NamedTuple):
    mode: int
    size: int = 0
    changed: str = ""


class CannotUndo(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"What a check's commands did in the sandbox cannot be undone for another attempt, as {cause}. "
            "The directory is left as it is. Have the checks run in a sandbox of their own, or in a copy "
            "outside the working directory, or use --epochs."
        )


@dataclass
class SavedDirectory:
    run: Exec
    environment: SandboxEnvironment
    user: str | None
    is_in_use: bool
    """Whether a process of an attempt is still running, whose changes cannot be told from the check's."""
    _before: dict[str, _Entry] | None = field(default_factory=dict)
    _checksum: str | None = None
    _copies: bytes = b""

    async def save(self) -> None:
        """List the directory, and copy its files. Of a large one, only a checksum of the list is kept."""
        self._before = await self._listing(MOST_ENTRIES + 1)
        if self._before and len(self._before) > MOST_ENTRIES:
            self._checksum = await self._list("cksum")
        elif self._before and not self.is_in_use:
            self._copies = await self._archive(self._before)

    async def put_back(self) -> None:
        """Remove what is new, and restore what has changed or gone. Raises an error if that is not safe."""
        if self._checksum:
            if self._checksum != await self._list("cksum"):
                raise CannotUndo(f"they changed a directory of over {MOST_ENTRIES:,} entries")
            return
        before, now = self._before, await self._listing(2 * MOST_ENTRIES)
        if before is None or now is None:
            raise CannotUndo("the sandbox lacks find or stat")
        if now == before:
            return
        if self.is_in_use:
            raise CannotUndo("a process that the model started was running, and the changes may be its own")
        if len(now) == 2 * MOST_ENTRIES:
            raise CannotUndo(f"they made over {MOST_ENTRIES:,} files")
        changed = {path for path, entry in before.items() if now.get(path) != entry}
        folders = {path for path in changed if before[path].mode == stat.S_IFDIR}
        archive, restored = _archive_of(changed, self._copies)
        if lost := changed - folders - restored:
            raise CannotUndo(
                f"they changed or moved {min(lost)}, of which there is no copy. Copies need tar and a "
                f"temporary folder, and hold {MOST_BYTES // 10**6} MB"
            )
        # What has taken the place of a folder or a file may be a link to elsewhere.
        in_the_way = {path for path in changed if path in now and not stat.S_ISREG(now[path].mode)} | folders
        if restored:
            await checked_exec(self.run, ["tar", "-tf", "-"], self.user, input=archive)
        await self._for_each("rm -rf", sorted(now.keys() - before.keys() | in_the_way))
        await self._for_each("mkdir -p", folders)
        if restored:
            await checked_exec(self.run, ["tar", "-xpf", "-"], self.user, input=archive)

    async def _list(self, through: str) -> str | None:
        """A line for each entry, piped through a command; None if the sandbox cannot list them."""
        result = await self.run(["sh", "-c", _LIST, "sh", through], user=self.user, timeout=_SECONDS)
        return result.stdout if result.success else None

    async def _listing(self, most: int) -> dict[str, _Entry] | None:
        """What the directory holds, by path. A folder's entry does not change with its contents."""
        lines = await self._list(f"head -n {most}")
        entries = {}
        for mode, size, changed, path in _LINE.findall(lines or ""):
            is_folder = stat.S_ISDIR(int(mode, 16))
            entries[path] = _Entry(stat.S_IFDIR) if is_folder else _Entry(int(mode, 16), int(size), changed)
        return None if lines is None else entries

    async def _archive(self, entries: dict[str, _Entry]) -> bytes:
        """An archive of the smallest files and links that fit in `MOST_BYTES`; empty if none can be made."""
        paths, total = [], 0
        for path, entry in sorted(entries.items(), key=lambda item: item[1].size):
            total += entry.size + _TAR_BYTES_FOR_A_FILE
            if total <= MOST_BYTES and (stat.S_ISREG(entry.mode) or stat.S_ISLNK(entry.mode)):
                paths.append(f"{path}\n")
        made = await self.run(["sh", "-c", _ARCHIVE], input="".join(paths), user=self.user, timeout=_SECONDS)
        file = made.stdout.strip()
        if not file:
            return b""
        try:
            return await self.environment.read_file(file, text=False, user=self.user)
        finally:
            await self.run(["rm", "-f", file], user=self.user)

    async def _for_each(self, command: str, paths: Collection[str]) -> None:
        if paths:
            await checked_exec(
                self.run, ["xargs", "-0", *command.split()], self.user, "\0".join(paths).encode()
            )


async def checked_exec(run: Exec, command: list[str], user: str | None, input: bytes | None = None) -> None:
    result = await run(command, input=input, user=user, timeout=_SECONDS)
    if not result.success:
        raise RuntimeError(f"What a check left in the sandbox could not be undone: {result.stderr[:500]}")


def _archive_of(paths: set[str], copies: bytes) -> tuple[bytes, set[str]]:
    """An archive of those of these paths that have a copy, and the paths that it holds."""
    out = io.BytesIO()
    with suppress(tarfile.ReadError), tarfile.open(fileobj=io.BytesIO(copies)) as saved:
        members = [member for member in saved if f"./{member.name.removeprefix('./')}" in paths]
        with tarfile.open(fileobj=out, mode="w") as wanted:
            for member in members:
                wanted.addfile(member, saved.extractfile(member) if member.isfile() else None)
        return out.getvalue(), {f"./{member.name.removeprefix('./')}" for member in members}
    return b"", set()
