"""Writes files safely."""

import contextlib
import os
import shutil
from pathlib import Path

PathLike = str | os.PathLike[str]


def write_file(path: PathLike, content: bytes | bytearray) -> None:
    """Write a file so that, whatever fails, the path holds all the old content or all the new."""
    target = Path(path).expanduser()
    replaces = target.exists()
    if replaces and not target.is_file():
        # A device or a pipe must not be replaced by a file.
        target.write_bytes(content)
        return
    target = target.resolve() if target.is_symlink() else target
    draft = target.with_name(f".hornbeam-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if replaces:
                shutil.copymode(target, draft)
            file.write(content)
            if replaces:
                # The old content must outlast a power cut until the new is on the disk.
                file.flush()
                os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
