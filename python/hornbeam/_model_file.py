"""Model documents as bytes and as files."""

import contextlib
import json
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from hornbeam import _document, _ubjson
from hornbeam._model import Model

PathLike = str | os.PathLike[str]
ModelSource = PathLike | bytes | bytearray


def encode(document: dict[str, Any], raw_format: str) -> bytearray:
    """Return a document as ``"json"`` or ``"ubj"``."""
    if raw_format == "ubj":
        return _ubjson.dumps(document)
    # XGBoost does not decode \u escapes.
    text = json.dumps(
        document, default=np.ndarray.tolist, ensure_ascii=False, separators=(",", ":")
    )
    return bytearray(text, "utf-8")


def write(path: PathLike, content: bytearray) -> None:
    """Write a file so that, whatever fails, the path holds all the old content or all the new."""
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():
        # A device or a pipe must not be replaced by a file.
        target.write_bytes(content)
        return
    target = target.resolve()
    draft = target.with_name(f".hornbeam-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def read(source: ModelSource) -> tuple[Model, dict[str, Any]]:
    """Return the model in a file or in its bytes, with the parameters that belong to it."""
    if isinstance(source, bytes | bytearray):
        content, where = bytes(source), "these bytes"
    else:
        content, where = Path(source).expanduser().read_bytes(), repr(os.fspath(source))
    # A UBJSON object's first key starts with a length, or the object with its count.
    is_ubjson = len(content) > 1 and content[1] in b"iUIlL#"
    try:
        return _document.from_document(_ubjson.loads(content) if is_ubjson else json.loads(content))
    except KeyError as error:
        problem = f"it has no field {error}"
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        problem = f"it is truncated, damaged or not a model file ({error})"
    except (TypeError, AttributeError, IndexError, OverflowError):
        problem = "a field has the wrong type or size"
    except ValueError as error:
        problem = str(error).rstrip(".")
    raise ValueError(f"Cannot load a model from {where}: {problem}.")
