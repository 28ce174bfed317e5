"""Reading text, and writing files so that a failure leaves the earlier ones whole."""

import hashlib
import os
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path

import chardet

from kingpost.errors import InputError

PathLike = str | os.PathLike[str]
Writer = Callable[[Path], object]
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "gb18030", "cp932")


def encoding_of(data: bytes) -> str:
    # Rows of digits say nothing of the script, and a lone ° or µ fits too many rare encodings.
    words = b"\n".join(line for line in data.splitlines() if not line.isascii())
    return chardet.detect(words, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def read_text(path: PathLike) -> str:
    """The text of a small file, in whatever encoding it was saved."""
    data = Path(path).read_bytes()
    try:
        return data.decode(encoding_of(data))
    except UnicodeError as error:
        remedy = "Save it as UTF-8 text"
        raise InputError("This is not a text file", file=path, remedy=remedy) from error


def digest(path: PathLike) -> str:
    """SHA-256. That of a large file is remembered, so it can be taken while the file is read."""
    status = Path(path).stat()
    hashed = _digest if status.st_size > 50_000_000 else _digest.__wrapped__
    return hashed(Path(path).resolve(), status.st_size, status.st_mtime_ns)


@lru_cache(256)
def _digest(path: Path, size: int, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_together(folder: Path, contents: Mapping[str, str | Writer]) -> None:
    """Write every file under a temporary name, and rename them only once all are complete."""
    drafts = {}
    try:
        for name, content in contents.items():
            target = folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            drafts[target] = draft = target.with_name(f".{os.getpid()}.{target.name}")
            if isinstance(content, str):
                draft.write_text(content, encoding="utf-8", newline="\n")
            else:
                content(draft)
        for target, draft in drafts.items():
            draft.replace(target)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
