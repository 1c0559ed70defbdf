"""Read the rows of CSV files and workbooks as records of text."""

import codecs
import csv
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from .action_units import ACTION_UNIT_COLUMNS

TABLE_PATTERN = re.compile(r".*\.(csv|tsv|xls[xm]?)", re.I)
MAX_HEADER_ROW = 50

# The headings that stand for a column, in lower case without spaces or punctuation.
_COLUMN_ALIASES = {
    "path": r"(file|image|img|photo|picture|video|clip)(file)?(name|path)?|relativepath|pth|fname",
    "label": r"(emotion|expression|class|category)(label|name)?|labels|target",
    "subject": r"(subject|subj|person|participant|actor|speaker|identity|user)(id|name|no|number)?",
    "actionunits": r"aus?",
    **{column: column.replace("au0", "au") for column in ACTION_UNIT_COLUMNS},
}
# Spreadsheet error values in any language, and exported missing values. "NA" is a JAFFE subject.
_MISSING_VALUE_PATTERN = re.compile(
    r"#\D\S*[!?]|#\w/\w|#NV|#+|Err:\d+|[Nn]/[Aa]|<NA>|nan|NaN|null|NULL|[-?]"
)
# The csv module's default of 131,072 characters is too few for the pixels of a 224 x 224 image.
_MAX_FIELD_LENGTH = 2**27

type Record = dict[str, str]
type Rows = Iterator[Row]


class Row(NamedTuple):
    """A row of a table. One that cannot be parsed has an error message and no cells."""

    number: int  # counted from 1
    cells: list[str]
    error: str = ""


def read_worksheets(path: Path) -> list[Rows]:
    """Return the non-empty rows of each sheet of an .xlsx workbook."""
    import openpyxl  # deferred: it takes longer to import than a cached data set takes to open

    sheets: list[Rows] = []
    with path.open("rb") as file:
        try:
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                # The stored dimensions include formatted empty cells, up to row 1,048,576.
                sheet.reset_dimensions()
                rows = [
                    Row(number, [_format_cell(cell) for cell in row])
                    for number, row in enumerate(sheet.iter_rows(), 1)
                    if row and any(cell.value is not None for cell in row)
                ]
                sheets.append(iter(rows))
        except Exception as error:  # malformed content can raise any exception type
            raise ValueError(
                f"{path} is corrupt, or is not an .xlsx workbook ({error}). "
                "If a spreadsheet program opens it, save it as .xlsx."
            ) from error
    return sheets


def _format_cell(cell: Any) -> str:
    if cell.value is None or cell.data_type == "e":
        return ""
    if isinstance(cell.value, int | float) and cell.value % 1 == 0:
        # A spreadsheet stores 007 as the number 7 with the number format "000".
        width = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
        return str(int(cell.value)).zfill(width)
    return _clean_cell(str(cell.value))


def _clean_cell(text: str) -> str:
    text = text.strip()
    return "" if _MISSING_VALUE_PATTERN.fullmatch(text) else text


def read_csv_rows(path: Path, delimiter: str) -> Rows:
    """Yield the rows of a UTF-8 or UTF-16 file."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_FIELD_LENGTH))
    with path.open("rb") as binary_file:
        is_utf16 = binary_file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    # An undecodable byte matters only in a column that is used, where `read_records` reports it.
    encoding = "utf-16" if is_utf16 else "utf-8-sig"
    with path.open(encoding=encoding, errors="replace", newline="") as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        while True:
            number = reader.line_num + 1
            try:
                yield Row(number, [_clean_cell(cell) for cell in next(reader)])
            except csv.Error as error:
                yield Row(number, [], f"cannot be parsed, up to row {reader.line_num}: {error}")
            except StopIteration:
                return


def read_candidate_rows(path: Path) -> list[Rows]:
    """Return the rows of each worksheet or, for a text file, the rows under each delimiter."""
    if path.suffix.lower().startswith(".xls"):
        return read_worksheets(path)
    return [read_csv_rows(path, delimiter) for delimiter in ",;\t|"]


def _normalize_heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", cell)).lower()


def _find_column(header: list[str], column: str) -> list[int]:
    """Return the indices of the headings equal to ``column`` or, failing that, to an alias."""
    headings = [_normalize_heading(cell) for cell in header]
    pattern = column if column in headings else _COLUMN_ALIASES.get(column, column)
    return [index for index, heading in enumerate(headings) if re.fullmatch(pattern, heading)]


def _find_headers(path: Path, columns: Collection[str]) -> Iterator[tuple[list[str], Rows]]:
    """Yield each header that has all ``columns``, with the rows below it."""
    for rows in read_candidate_rows(path):
        for row in islice(rows, MAX_HEADER_ROW):
            header = [cell[:100] for cell in row.cells]  # a data cell can hold megabytes of pixels
            if all(_find_column(header, column) for column in columns):
                yield header, rows
                break


def has_columns(path: Path, columns: Collection[str]) -> bool:
    """Return whether ``path`` is a readable table with ``columns``, given in normalized form."""
    with suppress(OSError, ValueError):
        return bool(TABLE_PATTERN.fullmatch(path.name)) and any(_find_headers(path, columns))
    return False


def read_records(
    path: Path, required: Collection[str], optional: Collection[str], skipped: dict[str, str]
) -> Iterator[tuple[str, Record]]:
    """Yield each row's location, such as ``"labels.csv row 2"``, and its cells by column.

    A record omits the ``optional`` columns that the table lacks. Malformed rows are added to
    ``skipped``.
    """
    for table_number, (header, rows) in enumerate(_find_headers(path, required), 1):
        indices = _index_columns(path, header, [*required, *optional])
        table_name = f"{path.name} table {table_number}" if table_number > 1 else path.name
        repeated_header = [header[indices[column]].lower() for column in required]
        for number, cells, error in rows:
            location = f"{table_name} row {number}"
            if error:
                skipped[location] = error
            elif any(cells[len(header) :]):
                skipped[location] = "has more cells than the header"
            elif any(cells):
                cells += [""] * (len(header) - len(cells))
                record = {column: cells[index] for column, index in indices.items()}
                if any("\ufffd" in cell for cell in record.values()):
                    skipped[location] = "is not UTF-8 text; save the table as 'CSV UTF-8'"
                elif [record[column][:100].lower() for column in required] != repeated_header:
                    yield location, record


def _index_columns(path: Path, header: list[str], columns: Collection[str]) -> dict[str, int]:
    """Return the index of each of ``columns`` that ``header`` has exactly once."""
    indices = {}
    for column in columns:
        matches = _find_column(header, column)
        if len(matches) > 1:
            headings = " and ".join(repr(header[index]) for index in matches)
            raise ValueError(
                f"{path} has several columns that could be {column!r}: {headings}. "
                f"Name exactly one of them {column!r}."
            )
        if matches:
            indices[column] = matches[0]
    return indices
