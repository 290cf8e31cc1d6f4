"""The fingerprint by which inputs, results and saved models are recognised."""

import hashlib
from pathlib import Path


def digest(path: Path, pattern: str = "*") -> str:
    """The SHA-256 of a file, or of a folder's matching files in order."""
    total = hashlib.sha256()
    for part in sorted(path.rglob(pattern)) if path.is_dir() else [path]:
        if part.is_file():
            with part.open("rb") as stream:
                hashlib.file_digest(stream, lambda: total)
    return total.hexdigest()
