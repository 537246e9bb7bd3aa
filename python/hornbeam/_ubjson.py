"""Universal Binary JSON (draft 12), as XGBoost uses it. Typed arrays are NumPy arrays."""

import struct
from typing import Any

import numpy as np

_NUMBERS = {
    b"i": ">b",
    b"U": ">B",
    b"I": ">h",
    b"l": ">i",
    b"L": ">q",
    b"d": ">f",
    b"D": ">d",
}
_MARKERS = {np.dtype(code).str[1:]: marker for marker, code in _NUMBERS.items()}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}
_MAX_DEPTH = 32


def dumps(value: Any) -> bytearray:
    """Encode dicts, lists, strings, integers, float32 numbers and one-dimensional arrays."""
    out = bytearray()
    _write(out, value)
    return out


def loads(data: bytes) -> Any:
    """Decode one value that fills ``data``."""
    reader = _Reader(data)
    value = reader.value(reader.take(1), 0)
    if reader.at != len(data):
        raise ValueError(f"there are extra bytes after byte {reader.at}")
    return value


def _integer(number: int) -> bytes:
    return struct.pack(">cq", b"L", number)


def _text(text: str) -> bytes:
    encoded = text.encode()
    return _integer(len(encoded)) + encoded


def _write(out: bytearray, value: Any) -> None:
    if isinstance(value, np.ndarray):
        out += b"[$" + _MARKERS[value.dtype.str[1:]] + b"#" + _integer(value.size)
        out += value.astype(value.dtype.newbyteorder(">")).tobytes()
    elif isinstance(value, str):
        out += b"S" + _text(value)
    elif isinstance(value, dict):
        out += b"{"
        for key, item in value.items():
            out += _text(key)
            _write(out, item)
        out += b"}"
    elif isinstance(value, list):
        out += b"[#" + _integer(len(value))
        for item in value:
            _write(out, item)
    elif isinstance(value, float):
        out += struct.pack(">cf", b"d", value)
    else:
        out += _integer(value)


class _Reader:
    """Every item takes at least a byte, so no count can ask for more work than the input's size."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self.data) - self.at:
            raise ValueError(f"it ends early: byte {self.at} starts an item of {size} bytes")
        self.at += size
        return self.data[self.at - size : self.at]

    def skip(self, marker: bytes) -> bool:
        found = self.data.startswith(marker, self.at)
        self.at += found
        return found

    def number(self, marker: bytes) -> Any:
        code = _NUMBERS[marker]
        return struct.unpack(code, self.take(struct.calcsize(code)))[0]

    def length(self) -> int:
        marker = self.take(1)
        if marker not in b"iUIlL" or (length := int(self.number(marker))) < 0:
            raise ValueError(f"there is no valid length before byte {self.at}")
        return length

    def text(self) -> str:
        return self.take(self.length()).decode()

    def value(self, marker: bytes, depth: int) -> Any:
        if marker in _NUMBERS:
            return self.number(marker)
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker == b"S":
            return self.text()
        if marker not in b"[{" or depth == _MAX_DEPTH:
            raise ValueError(f"byte {self.at - 1} is an unexpected {marker!r}")
        if marker == b"[" and self.skip(b"$"):
            return self.typed_array()
        count = self.length() if self.skip(b"#") else None
        keys, items = [], list[Any]()
        end = b"]" if marker == b"[" else b"}"
        while not (self.skip(end) if count is None else len(items) == count):
            if marker == b"{":
                keys.append(self.text())
            items.append(self.value(self.take(1), depth + 1))
        return items if marker == b"[" else dict(zip(keys, items, strict=True))

    def typed_array(self) -> Any:
        marker = self.take(1)
        if marker not in _NUMBERS or not self.skip(b"#"):
            raise ValueError(
                f"the typed array before byte {self.at} is not a counted one of numbers"
            )
        dtype = np.dtype(_NUMBERS[marker])
        return np.frombuffer(self.take(self.length() * dtype.itemsize), dtype)
