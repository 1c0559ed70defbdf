"""Load a user's directory or table, as datasets/folders.md and the other cards describe."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from ...io.files import list_files
from ...memory import MemoryLimitError
from ...validation import check_choice
from ..cache import PHOTO_VERSION, VIDEO_VERSION, load_or_build
from ..dataset import Dataset
from .files import select_media
from .formats import FER2013_LABELS, scan_known_format
from .label_files import FER_PLUS_COLUMNS, scan_label_file_formats
from .layout import LAYOUTS, SUPPORTED_LAYOUTS_MESSAGE, ScanResult, scan_directory
from .path_tables import PATH_COLUMNS, find_path_prefix, scan_path_table
from .pixel_tables import PIXEL_COLUMNS, is_fer2013, read_pixel_table
from .skipping import MEMORY_ADVICE, SampleOrSkipped, create_empty_dataset_error, require_samples
from .tables import MAX_HEADER_ROW, TABLE_PATTERN, has_columns, read_candidate_rows, read_records

_FER2013_TABLE_STEMS = ("fer2013", "icml_face_data", "train")  # the most complete first
# The columns of ferlearn's own output, whose labels are predictions.
_OUTPUT_COLUMNS = ("path", "frame", "trackid")
_EXPECTED_HEADER = (
    "Expected the headings path, label and optionally subject (or equivalents such as filename, "
    "emotion and subject_id), or emotion and pixels."
)


def load_path(path: Path, *, align: bool | None = None, layout: str | None = None) -> Dataset:
    """Read a directory or a table, or its cached copy if no file changed. See `load_dataset`."""
    check_choice("align", align, (None, True, False))
    check_choice("layout", layout, (None, *LAYOUTS))
    try:
        if path.is_dir():
            return _load_directory(path.resolve(), align, layout)
        if layout:
            raise ValueError(f"layout applies only to a directory, but {path} is a table.")
        # A symbolic link to a table is not resolved: its paths are relative to the link.
        return _load_table(path.parent.resolve() / path.name, align)
    except MemoryError:  # the estimate was too low, or the set was cached with more memory
        raise MemoryLimitError(f"{path} does not fit in memory. {MEMORY_ADVICE}") from None


def _load_directory(directory: Path, align: bool | None, layout: str | None) -> Dataset:
    """Try, in order: ``layout``, a table, a published format, and the subdirectories' names."""
    files = list_files(directory)
    if layout:
        return _load_entries(directory, scan_directory(directory, files, layout), align, directory)
    media = select_media(files)
    tables = _list_tables(directory, files, media)
    path_tables = list(filter(_is_path_table, tables))
    if path_tables:
        return _load_table(_require_one_table(directory, path_tables), align)
    if len({posixpath.dirname(file) for file in media}) < 2:
        all_tables = [directory / file for file in files if TABLE_PATTERN.fullmatch(file)]
        pixel_tables = [table for table in all_tables if has_columns(table, PIXEL_COLUMNS)]
        if pixel_tables:
            return _load_preferred_pixel_table(directory, pixel_tables, all_tables, bool(align))

    scan = scan_label_file_formats(directory, files) or scan_known_format(directory, files)
    if not scan:
        _reject_unrecognized_tables(tables, media)
        scan = scan_directory(directory, files)
    return _load_entries(directory, scan, align, directory)


def _list_tables(directory: Path, files: list[str], media: list[str]) -> list[Path]:
    """Return the tables that could list the data set: those above at least half of ``media``."""
    tables = [file for file in files if TABLE_PATTERN.fullmatch(file) and file.count("/") <= 3]
    prefixes = {table: table[: table.rfind("/") + 1] for table in tables}
    counts = {p: sum(file.startswith(p) for file in media) for p in set(prefixes.values())}
    paths = [directory / table for table in tables if 2 * counts[prefixes[table]] >= len(media)]
    return [path for path in paths if not has_columns(path, _OUTPUT_COLUMNS)]


def _is_path_table(table: Path) -> bool:
    """Return whether ``table`` lists existing files, unlike a coding sheet with equal headings."""
    if not has_columns(table, PATH_COLUMNS):
        return False
    paths = [record["path"] for _, record in read_records(table, PATH_COLUMNS, (), {})]
    return not paths or find_path_prefix(table.parent, paths) is not None


def _require_one_table(directory: Path, tables: list[Path]) -> Path:
    if len(tables) > 1:
        names = ", ".join(table.relative_to(directory).as_posix() for table in tables)
        raise ValueError(f"{directory} holds several tables: {names}. Pass the path of one.")
    return tables[0]


def _reject_unrecognized_tables(tables: list[Path], media: list[str]) -> None:
    """Raise ValueError if a table names the images, since it probably holds their labels."""
    names = {posixpath.basename(file).lower() for file in media} if tables else set()
    names |= {stem for stem, _ in map(posixpath.splitext, names) if not stem.isdecimal()}
    for table in tables:
        try:
            rows = chain(*(islice(rows, MAX_HEADER_ROW) for rows in read_candidate_rows(table)))
            cells = [cell for row in rows for cell in row.cells]
        except (OSError, ValueError) as error:
            problem = f"cannot be read, and may hold the labels: {error}"
        else:
            file_names = {cell.replace("\\", "/").rpartition("/")[2].lower() for cell in cells}
            if not file_names & names and not select_media(cells):
                continue
            if has_columns(table, PATH_COLUMNS):
                problem = f"lists files that do not exist; paths are relative to {table.parent}."
            else:
                problem = f"lists files, but its header is not recognized. {_EXPECTED_HEADER}"
        raise ValueError(
            f"{table} {problem} To take the labels from the directories instead, pass layout "
            "(--layout)."
        )


def _load_table(table: Path, align: bool | None) -> Dataset:
    if has_columns(table, PIXEL_COLUMNS):
        return _load_pixel_table(table, bool(align), {})
    if has_columns(table, PATH_COLUMNS):
        return _load_entries(table.parent, scan_path_table(table), align, table)
    if has_columns(table, FER_PLUS_COLUMNS):
        return _load_directory(table.parent, align, layout=None)
    if has_columns(table, ["pixels"]):
        raise ValueError(
            f"{table} has pixels but no column 'emotion', like FER2013's test.csv. "
            "Pass fer2013.csv, icml_face_data.csv or train.csv, which have labels."
        )
    for rows in read_candidate_rows(table):  # if the file is locked or corrupt, raise that instead
        next(rows, None)
    raise ValueError(
        f"{table} has no recognized header. {_EXPECTED_HEADER} If it is a data set's coding sheet, "
        f"pass the directory that holds it and the frames. {SUPPORTED_LAYOUTS_MESSAGE}"
    )


def _load_preferred_pixel_table(
    directory: Path, pixel_tables: list[Path], all_tables: list[Path], align: bool
) -> Dataset:
    """Load the only pixel table or the most complete of FER2013's, with FER+'s votes if present."""
    preferred = [t for stem in _FER2013_TABLE_STEMS for t in pixel_tables if t.stem == stem]
    table = preferred[0] if preferred else _require_one_table(directory, pixel_tables)
    reason = f"is another form of the data set; {table.name} was read"
    skipped = {t.relative_to(directory).as_posix(): reason for t in pixel_tables if t != table}
    vote_table = next((t for t in all_tables if has_columns(t, FER_PLUS_COLUMNS)), None)
    return _load_pixel_table(table, align, skipped, vote_table)


def _load_pixel_table(
    table: Path, align: bool, skipped: dict[str, str], vote_table: Path | None = None
) -> Dataset:
    def build() -> Iterator[SampleOrSkipped]:
        yield from skipped.items()
        yield from require_samples(read_pixel_table(table, align, vote_table), table)

    signatures = [_get_file_signature(path) for path in (table, vote_table) if path]
    name = "fer+" if vote_table else table.stem
    data = load_or_build(name, (signatures, skipped, align), PHOTO_VERSION, build, str(table))
    has_fer2013_labels = set(data.labels) <= set(FER2013_LABELS.values())
    if not vote_table and has_fer2013_labels and is_fer2013(table, len(data) + len(data.skipped)):
        data.name = "fer2013"
    return data


def _load_entries(directory: Path, scan: ScanResult, align: bool | None, source: Path) -> Dataset:
    """Read the files of ``scan``, which are relative to ``directory``, through the cache."""
    if not scan.entries:
        raise create_empty_dataset_error(source, scan.skipped)

    def build() -> Iterator[SampleOrSkipped]:
        # These imports are deferred, so that a cached data set opens without OpenCV.
        if scan.has_clips:
            from .videos import read_videos as read_entries
        else:
            from .photos import read_photos as read_entries
        yield from scan.skipped.items()
        yield from read_entries(directory, scan.entries, align)

    files = (file for entry in scan.entries for file in entry.frames or [entry.file])
    signatures = [_get_file_signature(directory / file) for file in files]
    version = VIDEO_VERSION if scan.has_clips else PHOTO_VERSION
    return load_or_build(scan.name, (scan, signatures, align), version, build, str(source))


def _get_file_signature(path: Path) -> tuple[int, ...]:
    """Return values that change whenever the file does."""
    with suppress(OSError):  # a broken link is reported when it is read
        status = path.stat()
        # A copy can preserve the size and the modification time, but not the ctime.
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return ()
