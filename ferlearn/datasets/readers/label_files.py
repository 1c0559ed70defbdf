"""Scan RAF-DB, FER+ and AffectNet, whose labels are in files beside the images.

A ``_scan_*`` function returns None if the directory does not hold its set. None has subject IDs.
"""

import posixpath
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .files import IMAGE_PATTERN
from .layout import Entry, ScanResult
from .names import EXPRESSION_NAMES, parse_integer
from .skipping import ALIGNED_FACE_BYTES, check_pixels_fit
from .tables import has_columns, read_csv_rows, read_records

# The user may pass the directory of images, with the labels up to this many levels above it.
MAX_PARENT_LEVELS = 3

FER_PLUS_COLUMNS = (
    *("neutral", "happiness", "surprise", "sadness", "anger", "disgust", "fear", "contempt"),
    *("unknown", "nf"),
)
_RAF_BASIC_LABELS = ("surprise", "fear", "disgust", "happy", "sad", "angry", "neutral")
_RAF_COMPOUND_LABELS = (
    *("happily surprised", "happily disgusted", "sadly fearful", "sadly angry", "sadly surprised"),
    *("sadly disgusted", "fearfully angry", "fearfully surprised", "angrily surprised"),
    *("angrily disgusted", "disgustedly surprised"),
)
_AFFECTNET_LABELS = ("neutral", "happy", "sad", "surprise", "fear", "disgust", "angry", "contempt")
_AFFECTNET_COLUMNS = ("subdirectoryfilepath", "expression")


class _Listing(NamedTuple):
    """A directory's files, and the images among them, as relative paths."""

    directory: Path
    files: list[str]
    images: list[str]

    def select_if_majority(self, pattern: str) -> list[str]:
        """Return the images whose absolute path ends in ``pattern``, if they are the majority."""
        path_pattern = re.compile(f"/{pattern}$", re.I)
        prefix = "/".join(["", *self.directory.parts[-3:], ""])
        selected = [image for image in self.images if path_pattern.search(prefix + image)]
        return selected if 2 * len(selected) > len(self.images) else []

    def reject_unlabelled(self, title: str, pattern: str, advice: str) -> None:
        """Raise ValueError if most images are in a data set's own directories, ``pattern``."""
        if self.select_if_majority(f"{pattern}/[^/]+"):
            raise ValueError(
                f"{self.directory} holds {title}'s images but not its labels. {advice}"
            )

    def label_images(
        self, name: str, selected: list[str], get_label: Callable[[str], str]
    ) -> ScanResult:
        """Create an entry for each of ``selected``. ``get_label`` raises ValueError to skip one."""
        entries = []
        unselected = sorted({*self.images} - {*selected})
        skipped = dict.fromkeys(unselected, f"is not named like {name}'s images")
        for image in selected:
            try:
                entries.append(Entry(image, get_label(image), None))
            except ValueError as error:
                skipped[image] = str(error)
        return ScanResult(name, entries, skipped, has_clips=False)


def scan_label_file_formats(directory: Path, files: list[str]) -> ScanResult | None:
    """Return the scan of RAF-DB, FER+ or AffectNet, or None if ``directory`` holds none of them."""
    listing = _Listing(directory, files, list(filter(IMAGE_PATTERN.fullmatch, files)))
    for pattern, scan_format in [
        (r"(train|test)_\d{4,5}(_aligned)?\.\w+", _scan_raf_db),
        (r"fer\d{7}\.\w+", _scan_fer_plus),
        (r"images/\d+\.\w+", _scan_affectnet_arrays),
        (r"\d+/[^/]+", _scan_affectnet_tables),
    ]:
        selected = listing.select_if_majority(pattern)
        scan = scan_format(listing, selected) if selected else None
        if scan:
            return scan
    return None


def find_label_files(directory: Path, files: list[str], pattern: str, glob: str) -> list[Path]:
    """Return the ``files`` that end in ``pattern``, or else the nearest parent's ``glob``."""
    name_pattern = re.compile(f"({pattern})$", re.I)
    paths = [directory / file for file in files if name_pattern.search(file)]
    for parent in directory.parents[:MAX_PARENT_LEVELS]:
        paths = paths or sorted(parent.glob(glob, case_sensitive=False))
    return paths


def _decode_label(code: str | None, labels: Sequence[str], first_code: int) -> str:
    if code is None:
        raise ValueError("has no label in the data set's label files")
    number = parse_integer(code)
    last_code = first_code + len(labels) - 1
    if number is None or not first_code <= number <= last_code:
        raise ValueError(f"has the code {code}, not an expression from {first_code} to {last_code}")
    return labels[number - first_code]


def _scan_raf_db(listing: _Listing, matched: list[str]) -> ScanResult | None:
    """Scan ``Image/aligned`` or else ``Image/original``, of the basic or else compound subset."""
    directory, files, _ = listing
    label_name = "list_patition_label.txt"  # sic
    label_files = find_label_files(directory, files, label_name, f"EmoLabel/{label_name}")
    if not label_files:
        advice = f"Put EmoLabel/{label_name} beside Image/."
        listing.reject_unlabelled("RAF-DB", "(aligned|original)", advice)

        # A common repackaging has one directory for each code instead of a label file.
        def get_directory_label(image: str) -> str:
            return _decode_label((directory / image).parent.name, _RAF_BASIC_LABELS, 1)

        coded = listing.select_if_majority(r"[1-7]/(train|test)_\d{4,5}_aligned\.\w+")
        return listing.label_images("raf-db", coded, get_directory_label) if coded else None

    label_file = label_files[0]  # basic/ sorts before compound/
    lines = label_file.read_text("utf-8-sig", "replace").splitlines()
    codes = {Path(row[0]).stem.lower(): row[1] for row in map(str.split, lines) if len(row) == 2}
    is_compound = any((parse_integer(code) or 0) > 7 for code in codes.values())
    labels = _RAF_COMPOUND_LABELS if is_compound else _RAF_BASIC_LABELS
    # The two subsets reuse file names, so with both present only one's directory is read.
    root = label_file.parents[1]
    subset = [image for image in matched if (directory / image).is_relative_to(root)] or matched
    if subset is matched and len(label_files) > 1:
        raise ValueError(f"{root} has RAF-DB's labels but no images. Pass one subset's directory.")
    selected = {image for image in subset if "_aligned." in image.lower()} or set(subset)

    def get_label(image: str) -> str:
        if image not in selected:
            raise ValueError("belongs to a form or subset of RAF-DB other than the one read")
        stem = Path(image).stem.lower().removesuffix("_aligned")
        return _decode_label(codes.get(stem), labels, 1)

    return listing.label_images("raf-db-compound" if is_compound else "raf-db", matched, get_label)


def select_majority_label(cells: Sequence[str]) -> str:
    """Return FER+'s label from the vote counts in the order of `FER_PLUS_COLUMNS`.

    As in its authors' majority mode, single votes are discarded as outliers, and the label needs
    over half of the remaining votes. Raises ValueError with the reason if there is no label.
    """
    counts = [parse_integer(cell) for cell in cells]
    if len(counts) != len(FER_PLUS_COLUMNS) or None in counts:
        raise ValueError("has no valid row of votes in FER+'s label files")
    votes = [count if count and count > 1 else 0 for count in counts]
    winner = FER_PLUS_COLUMNS[votes.index(max(votes))]
    if 2 * max(votes) <= sum(votes) or winner not in EXPRESSION_NAMES:
        raise ValueError("has no expression with a majority of the votes")
    return EXPRESSION_NAMES[winner]


def _scan_fer_plus(listing: _Listing, selected: list[str]) -> ScanResult | None:
    """Scan ``FER2013Train/fer0000000.png`` by ``fer2013new.csv`` or each split's ``label.csv``."""
    directory, files, _ = listing
    tables = find_label_files(directory, files, r"\b(label|fer2013new)\.csv", "fer2013new.csv")
    if not tables:
        listing.reject_unlabelled("FER+", r"FER2013\w+", "Put fer2013new.csv in it.")
        return None
    # label.csv has no header. In both tables, a row has the file name and ends with the votes.
    votes = {
        name[:10].lower(): row.cells[-len(FER_PLUS_COLUMNS) :]
        for table in tables
        for row in read_csv_rows(table, ",")
        for name in filter(IMAGE_PATTERN.fullmatch, row.cells[:2])
    }

    def get_label(image: str) -> str:
        return select_majority_label(votes.get(posixpath.basename(image)[:10].lower(), ()))

    return listing.label_images("fer+", selected, get_label)


def _scan_affectnet_arrays(listing: _Listing, selected: list[str]) -> ScanResult | None:
    """Scan ``images/7.jpg``, whose code is in ``annotations/7_exp.npy``."""
    parents = set(map(posixpath.dirname, selected))
    annotations = {p: (listing.directory / p).parent / "annotations" for p in parents}
    if not any(any(directory.glob("*_exp.npy")) for directory in annotations.values()):
        advice = "Put annotations/, with its *_exp.npy files, beside images/."
        listing.reject_unlabelled("AffectNet", "(train|val)_set/images", advice)
        return None
    # Checked here too, because reading one label file for each image is slow.
    check_pixels_fit(listing.directory, len(selected) * ALIGNED_FACE_BYTES)

    def get_label(image: str) -> str:
        path = annotations[posixpath.dirname(image)] / f"{Path(image).stem}_exp.npy"
        try:
            code = str(np.load(path).item())
        except OSError, EOFError, ValueError:
            raise ValueError("has a missing or corrupt label file in annotations/") from None
        return _decode_label(code, _AFFECTNET_LABELS, 0)

    return listing.label_images("affectnet", selected, get_label)


def _scan_affectnet_tables(listing: _Listing, selected: list[str]) -> ScanResult | None:
    """Scan ``Manually_Annotated_Images/689/<hash>.jpg`` by the training and validation tables."""
    directory, files, _ = listing
    # automatically_annotated.csv holds a model's predictions, and is not read.
    paths = find_label_files(directory, files, r"(training|validation)\.csv", "Manually*lists/*")
    tables = [path for path in paths if has_columns(path, _AFFECTNET_COLUMNS)]
    if not tables:
        advice = "Put training.csv or validation.csv in it."
        listing.reject_unlabelled("AffectNet", r"\w+_Annotated_Images/\d+", advice)
        return None
    codes = {
        record["subdirectoryfilepath"]: record["expression"]
        for table in tables
        for _, record in read_records(table, _AFFECTNET_COLUMNS, (), {})
    }

    def get_label(image: str) -> str:
        key = "/".join(f"{directory.name}/{image}".split("/")[-2:])
        return _decode_label(codes.get(key), _AFFECTNET_LABELS, 0)

    return listing.label_images("affectnet", selected, get_label)
