"""Scan a table of ``path,label,subject``, and read the annotation columns of any table."""

import math
import os
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from ...io.files import list_files
from .action_units import ACTION_UNIT_COLUMNS, MAX_GRADE, parse_facs_code, parse_intensity
from .files import IMAGE_PATTERN, NOT_A_FRAME_REASON, is_frame, is_video
from .layout import Entry, ScanResult, describe_kind_mismatch
from .names import normalize_names
from .tables import Record, read_records

PATH_COLUMNS = ("path", "label")
OPTIONAL_COLUMNS = ("subject", "actionunits", *ACTION_UNIT_COLUMNS)


def parse_annotations(records: Mapping[str, Record], skipped: dict[str, str]) -> list[Entry]:
    """Return the normalized label, subject and action units of each record, by its location.

    Each entry's ``file`` is the location. Records with a missing or invalid value are added to
    ``skipped``. The columns ``AU01`` to ``AU43`` take precedence over a column of FACS codes.
    """
    labels = normalize_names((record["label"] for record in records.values()), lowercase=True)
    subjects = normalize_names(record.get("subject", "") for record in records.values())
    has_subjects = any(subjects.values())
    rows = []
    for location, record in records.items():
        label = labels[record["label"]]
        subject = subjects[record.get("subject", "")] or None
        values = {c: parse_intensity(record[c]) for c in ACTION_UNIT_COLUMNS if c in record}
        if label in ("", "na"):
            skipped[location] = "has no label"
        elif has_subjects and not subject:
            skipped[location] = "has no subject"
        elif math.inf in values.values():
            column = next(column for column in values if values[column] == math.inf)
            skipped[location] = f"has {record[column]!r} in {column.upper()}, not a number 0 to 5"
        else:
            rows.append((Entry(location, label, subject), values))
    # Skipped rows are excluded, so that a row of totals cannot change the intensity scale.
    scale = MAX_GRADE if any(value > 1 for _, values in rows for value in values.values()) else 1
    entries = []
    for entry, values in rows:
        action_units = parse_facs_code(records[entry.file].get("actionunits", ""))
        if values:
            action_units = tuple(values.get(c, math.nan) / scale for c in ACTION_UNIT_COLUMNS)
        entries.append(entry._replace(action_units=action_units))
    return entries


def scan_path_table(table: Path) -> ScanResult:
    """Create the entries of a ``path,label,subject`` table, relative to the table's directory."""
    directory = table.parent
    skipped: dict[str, str] = {}
    records = _read_existing_paths(table, skipped)
    entries: dict[str, Entry] = {}
    for entry in parse_annotations(records, skipped):
        file = records[entry.file]["path"]
        real_path = os.path.realpath(directory / file)
        frames = _list_frames(directory, file, skipped)
        if real_path in entries:
            skipped[entry.file] = "repeats the path of an earlier row"
        elif frames is not None:
            entries[real_path] = entry._replace(file=file, frames=frames)

    # Keep the clips or the still images, whichever are more numerous.
    is_clip = {e: bool(e.frames) or is_video(directory, e.file) for e in entries.values()}
    has_clips = 2 * sum(is_clip.values()) > len(entries)
    selected = [entry for entry in is_clip if is_clip[entry] == has_clips]
    reason = describe_kind_mismatch(has_clips)
    skipped |= {entry.file: reason for entry in is_clip if is_clip[entry] != has_clips}
    return ScanResult(table.stem, selected, skipped, has_clips)


def _read_existing_paths(table: Path, skipped: dict[str, str]) -> dict[str, Record]:
    """Return the records whose file exists, with ``path`` relative to the table's directory."""
    directory = table.parent
    rows = list(read_records(table, PATH_COLUMNS, OPTIONAL_COLUMNS, skipped))
    prefix = find_path_prefix(directory, [record["path"] for _, record in rows]) or ""
    records = {}
    for location, record in rows:
        file = _match_disk_spelling(directory, prefix + record["path"])
        if not record["path"]:
            skipped[location] = "has no path"
        elif not (directory / file).exists():
            skipped[file] = f"does not exist; paths are relative to {directory}"
        else:
            records[f"{location} ({file})"] = record | {"path": file}
    return records


def find_path_prefix(directory: Path, paths: list[str]) -> str | None:
    """Return the prefix under which a table's ``paths`` exist, or None if there is none.

    It is ``""`` for paths relative to ``directory``. Tables often list bare file names, so it can
    also be one subdirectory, such as ``"images/"``, if no other subdirectory has those files.
    """
    sampled_paths = list(filter(None, paths[:: len(paths) // 50 + 1]))

    def has_files(prefix: str) -> bool:
        files = (_match_disk_spelling(directory, prefix + path) for path in sampled_paths)
        return any((directory / file).exists() for file in files)

    if has_files(""):
        return ""
    prefixes = [f"{child.name}/" for child in directory.iterdir() if child.is_dir()]
    prefixes = list(filter(has_files, prefixes))
    return prefixes[0] if len(prefixes) == 1 else None


def _match_disk_spelling(directory: Path, file: str) -> str:
    """Use forward slashes and the disk's Unicode form: macOS decomposes é, and Windows does not."""
    file = file.replace("\\", "/")
    if file.isascii():
        return file
    spellings = [file, unicodedata.normalize("NFC", file), unicodedata.normalize("NFD", file)]
    spellings.append(os.fsdecode(file.encode()))  # a UTF-8 file name under an ASCII locale
    return next((name for name in spellings if (directory / name).exists()), file)


def _list_frames(directory: Path, file: str, skipped: dict[str, str]) -> tuple[str, ...] | None:
    """Return a directory's frames, ``()`` for a regular file, or None if it is skipped."""
    if not (directory / file).is_dir():
        return ()
    names = list(filter(IMAGE_PATTERN.fullmatch, list_files(directory / file)))
    if not any(map(is_frame, names)) or any("/" in name for name in names):
        skipped[file] = "is a directory, but not of one clip's numbered frames"
        return None
    images = [f"{file.rstrip('/')}/{name}" for name in names]
    skipped |= {image: NOT_A_FRAME_REASON for image in images if not is_frame(image)}
    return tuple(filter(is_frame, images))
