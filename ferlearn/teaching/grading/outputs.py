"""Write a set of generated files without overwriting what a user has edited."""

import json
import warnings
from collections.abc import Iterable, Mapping
from hashlib import sha256
from itertools import count
from pathlib import Path

from ...atomic import write_atomically


def write_outputs(
    directory: Path,
    files: Mapping[str, bytes],
    manifest_name: str,
    previous_paths: Iterable[Path] = (),
) -> None:
    """Write ``files``, keyed by relative path, and record their SHA-256 digests in a manifest.

    An existing file that differs from its recorded digest is renamed first, with a warning.
    Each of ``previous_paths`` is deleted if it is an unedited output that is not among ``files``.
    """
    manifest_path = directory / manifest_name
    try:
        digests = dict(json.loads(manifest_path.read_bytes()))
    except OSError, ValueError, TypeError:
        digests = {}  # without a manifest, every file that differs counts as edited
    # Delete first: on a case-insensitive file system, a new name may denote an obsolete file.
    for path in previous_paths:
        name = path.relative_to(directory).as_posix()
        if name not in files and path.is_file() and _compute_digest(path) == digests.get(name):
            path.unlink()
            del digests[name]
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        digest = sha256(content).hexdigest()
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)
            unedited_digests = digest, digests.get(name)
            if path.exists() and _compute_digest(path) not in unedited_digests:
                paths = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
                new_path = path.rename(next(item for item in paths if not item.exists()))
                warnings.warn(f"{name} was edited. That version is now {new_path}.", stacklevel=3)
        digests[name] = digest
    with write_atomically(manifest_path) as temporary_path:
        temporary_path.write_text(json.dumps(digests, indent=1), encoding="utf-8")


def _compute_digest(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()
