"""A table with one row for each face in each frame, computed as it is read or written."""

import csv
import json
import math
import os
import re
import sys
import warnings
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from ..atomic import check_replaceable, write_atomically
from ..progress import show_progress
from ..validation import is_spreadsheet_formula
from .annotation import plan_output_paths, write_annotated
from .scorers import FrameResult, Scorer
from .sources import Source, SourceLike, list_sources

if TYPE_CHECKING:
    import pandas as pd

_BOX_COLUMNS = "left", "top", "width", "height"
_LEADING_COLUMNS = "path", "frame", "time", "track_id", *_BOX_COLUMNS
_EXISTING_TABLE_PATTERN = re.compile(
    rb'path,frame,time,track_id,|\[\r?\n\{"path": ".*", "frame": \w+, "time": \S+, "track_id": '
)
_MAX_FIRST_ROW_BYTES = 2**16
_SIGNED_NUMBER_PATTERN = re.compile(r"[-+][\d.]+")  # a label such as -1 needs no escaping


class FaceTable:
    """The rows that ``scorer`` gives for ``source``; `predict_faces` describes both.

    Attributes
    ----------
    columns : list of str
    errors : dict of str to Exception
        The error of each source that has failed so far.
    """

    def __init__(
        self,
        scorer: Scorer,
        source: SourceLike,
        annotation_directory: str | os.PathLike[str] | None = None,
    ) -> None:
        self._scorer = scorer
        self._sources = list_sources(source)
        self._output_paths: list[Path] | list[None] = [None] * len(self._sources)
        if annotation_directory is not None:
            directory = Path(annotation_directory).expanduser()
            directory.mkdir(parents=True, exist_ok=True)
            self._output_paths = plan_output_paths(self._sources, directory)
        self.columns = [*_LEADING_COLUMNS, *scorer.columns]
        self.errors: dict[str, Exception] = {}

    def iterate_rows(self, *, raise_errors: bool = False) -> Iterator[dict[str, Any]]:
        """Yield the rows, without their empty cells. A source that fails ends in an empty row."""
        sources = show_progress(self._sources, "Files", unit="file")
        jobs = zip(sources, self._score_sources(), self._output_paths, strict=True)
        for source, results, output_path in jobs:
            try:
                yield from self._iterate_source_rows(source, results, output_path)
            except (OSError, ValueError) as error:
                if raise_errors:
                    raise
                self.errors[source.name] = error
                warnings.warn(f"Could not process {source.name}: {error}", stacklevel=2)
                yield {"path": source.name}

    def _score_sources(self) -> Iterator[Iterator[FrameResult]]:
        """Yield each source's lazy results. Clips are streamed, and photos are batched."""
        is_single = len(self._sources) == 1  # a new thread would reload the face networks
        for is_clip, sources in groupby(self._sources, lambda source: source.is_clip):
            frame_iterators = map(Source.iterate_frames, sources)
            if is_single or is_clip or self._scorer.takes_clips:
                yield from map(self._scorer.score_frames, frame_iterators)
            else:
                yield from self._scorer.score_photos(frame_iterators)

    def _iterate_source_rows(
        self, source: Source, results: Iterator[FrameResult], output_path: Path | None
    ) -> Iterator[dict[str, Any]]:
        if self._scorer.takes_clips and not source.is_clip:
            raise ValueError(f"The model was trained on clips, and {source.name} is not a video.")
        if output_path:
            results = write_annotated(source, results, output_path)
        progress = show_progress(results, source.relative_path.name, unit="frame")
        for index, (time, faces) in enumerate(progress):
            row = {"path": source.name, "frame": index}
            if not math.isnan(time):
                row["time"] = time
            if not faces:
                yield row
            for face in faces:
                box = dict(zip(_BOX_COLUMNS, face.box, strict=True))
                yield row | {"track_id": face.track_id} | box | face.values

    def to_dataframe(self, *, raise_errors: bool = False) -> "pd.DataFrame":
        """Compute the whole table. ``attrs["errors"]`` maps each failed path to its message."""
        import pandas as pd  # deferred: the commands stream their rows, and start faster without

        rows = self.iterate_rows(raise_errors=raise_errors)
        records = (tuple(map(row.get, self.columns)) for row in rows)
        dtypes = dict.fromkeys(self.columns, "float64") | {"frame": "Int64", "track_id": "Int64"}
        text_columns = "path", "label"
        table = pd.DataFrame(records, columns=self.columns).astype(
            {name: dtype for name, dtype in dtypes.items() if name not in text_columns}
        )
        table.attrs["errors"] = {name: str(error) for name, error in self.errors.items()}
        return table

    def write(self, path: str | os.PathLike[str] | None = None, *, as_json: bool = False) -> None:
        """Stream the table to ``path`` or to standard output, as CSV or as a JSON list of rows.

        An existing file is replaced only if it is empty or is such a table.
        """
        write_rows = self._write_json if as_json else self._write_csv
        if path is None:
            write_rows(sys.stdout)
            return
        check_replaceable(Path(path).expanduser(), "table", _is_face_table)
        with (
            write_atomically(path) as temporary_path,
            temporary_path.open("w", encoding="utf-8") as file,
        ):
            write_rows(file)

    def _write_csv(self, file: TextIO) -> None:
        def format_cell(value: Any) -> Any:
            if not isinstance(value, str):
                return _round_float(value)
            encoding = file.encoding or "utf-8"
            text = value.encode(encoding, "backslashreplace").decode(encoding)
            is_number = _SIGNED_NUMBER_PATTERN.fullmatch(text)
            return f"'{text}" if is_spreadsheet_formula(text) and not is_number else text

        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(format_cell, self.columns))
        for row in self.iterate_rows():
            writer.writerow(format_cell(row.get(name)) for name in self.columns)

    def _write_json(self, file: TextIO) -> None:
        file.write("[")
        for index, row in enumerate(self.iterate_rows()):
            record = {name: _round_float(row.get(name)) for name in self.columns}
            file.write(f"{',' if index else ''}\n{json.dumps(record)}")
        file.write("\n]\n")


def _round_float(value: Any) -> Any:
    return round(value, 6) if isinstance(value, float) else value


def _is_face_table(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_EXISTING_TABLE_PATTERN.match(file.read(_MAX_FIRST_ROW_BYTES)))
