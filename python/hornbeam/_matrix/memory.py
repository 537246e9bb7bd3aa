"""A matrix's memory limit, how it is shared out, and where the rest goes."""

import numbers
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hornbeam import _native
from hornbeam._base.machine import available_memory

Size = int | float | str
Folders = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_LEAST_LIMIT = 10**6
_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Memory:
    """The bytes that a matrix and training on it may take, beside a few for each row."""

    limit: int
    folders: tuple[Path, ...]

    @classmethod
    def checked(cls, limit: Size | None, cache_dir: Folders | None, is_loaded: bool) -> "Memory":
        """Return what the user asked for. Data that ``is_loaded`` has no limit by default."""
        if limit is None:
            size = sys.maxsize if is_loaded else max(available_memory() // 2, _LEAST_LIMIT)
        else:
            size = _as_bytes(limit)
        # /tmp is often held in memory.
        given = (os.environ.get("TMPDIR") or "/var/tmp") if cache_dir is None else cache_dir
        folders = [given] if isinstance(given, str | os.PathLike) else given
        if not (
            isinstance(folders, Sequence)
            and folders
            and all(isinstance(folder, str | os.PathLike) for folder in folders)
        ):
            raise ValueError(
                f"cache_dir must be a folder or a list of them, not {cache_dir!r:.80}."
            )
        return cls(size, tuple(Path(folder).expanduser() for folder in folders))

    @property
    def batch_bytes(self) -> int:
        """For the values of one batch from a file, of which reading makes a few copies."""
        return min(self.limit // 16, 2**25)

    @property
    def resident_bytes(self) -> int:
        """For the features' summaries while they are sketched, and then for pages."""
        return self.limit // 3

    @property
    def page_bytes(self) -> int:
        """For the page that training is working on, by column and by row."""
        return self.limit // 3

    def block_bytes(self, rows: int) -> int:
        """Return the room for values on their way to bins, which training does not yet need."""
        return self.page_bytes + self.histogram_bytes + 12 * rows

    @property
    def histogram_bytes(self) -> int:
        """For the histograms of a tree's nodes."""
        return self.limit // 4

    def new_cache(self, resident: bool) -> _native.PageCache:
        """Return a place for pages. If ``resident``, they stay in memory while they fit."""
        for folder in self.folders:
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise ValueError(f"cache_dir {str(folder)!r} cannot be used: {error}.") from None
        return _native.PageCache(list(map(str, self.folders)), self.resident_bytes * resident)


def _as_bytes(limit: Size) -> int:
    size = float(limit) if isinstance(limit, numbers.Real) else 0.0
    if isinstance(limit, str) and (match := _SIZE.fullmatch(limit)):
        number, prefix, binary = match.groups()
        size = float(number) * (1024 if binary else 1000) ** " kmgt".index((prefix or " ").lower())
    if not size >= _LEAST_LIMIT:
        raise ValueError(
            "memory_limit must be a number of bytes, or a size such as '2GB' or '500 MiB', and at "
            f"least 1MB, but it is {limit!r}."
        )
    return int(min(size, sys.maxsize))
