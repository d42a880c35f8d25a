"""The user's data as partitions: those of a frame, or Parquet files in the order in which they are listed."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import dask.dataframe as dd
import fsspec
import pyarrow.parquet
from dask.utils import natural_sort_key

from .._base import DataError
from .._cells import Strings

Path = str | os.PathLike[str]
Source: TypeAlias = dd.DataFrame | Path | Sequence[Path]
EXTENSIONS = (".parquet", ".parq", ".pq")


class Frame:
    """A Dask DataFrame, which has its partitions in order already."""

    are_sequences = False
    """Whether each partition is one sequence."""
    strings: Strings = "cells"
    keys: Sequence[str] = ()
    """The columns that come from the names of directories. Like an index, they are not modelled by default."""

    def __init__(self, frame: dd.DataFrame) -> None:
        self.frame = frame

    def select(self, columns: list[Any] | None, has_sequence_column: bool) -> tuple[dd.DataFrame, list[Any]]:
        """The frame of these columns, or of all, and its delayed partitions in the user's order."""
        return _partitioned((self.frame if columns is None else self.frame[columns]).optimize())

    def require(self, columns: list[Any]) -> None:
        """Name a part of the data that lacks a column of another, if parts have names."""


def _partitioned(frame: dd.DataFrame) -> tuple[dd.DataFrame, list[Any]]:
    return frame, frame.to_delayed(optimize_graph=False)


class Files(Frame):
    """The files that some paths, globs and directories name."""

    strings = "strings"

    def __init__(self, data: Any) -> None:
        paths = data if isinstance(data, list | tuple) else [data]
        if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
            raise ValueError(f"data must be a Dask DataFrame or paths of Parquet files, not {type(data).__name__}")
        self.paths = [file for path in paths for file in _expand(os.fspath(path))]
        # Dask takes the columns from the first file, and an empty part may have none.
        empty = {*itertools.takewhile(_is_empty, sorted(self.paths, key=natural_sort_key))}
        self.paths = [path for path in self.paths if path not in empty]
        if not self.paths:
            raise DataError("the corpus has no observations")
        self.keys = [part.partition("=")[0] for part in self.paths[0].split("/")[:-1] if "=" in part]
        self.sorted = sorted(dict.fromkeys(self.paths), key=natural_sort_key)
        """The order in which Dask reads any list."""
        super().__init__(self._read(None))

    @property
    def apart(self) -> bool:
        """Whether each file must be one partition. Otherwise Dask may split large ones and fuse small ones."""
        return self.are_sequences or self.paths != self.sorted

    def _read(self, columns: list[Any] | None) -> dd.DataFrame:
        return dd.read_parquet(self.sorted, columns=columns, split_row_groups=False if self.apart else "infer")

    def select(self, columns: list[Any] | None, has_sequence_column: bool) -> tuple[dd.DataFrame, list[Any]]:
        self.are_sequences = not has_sequence_column
        frame = self._read(columns)
        if not self.apart:
            return _partitioned(frame.optimize())
        of_file = dict(zip(self.sorted, _partitioned(frame)[1], strict=True))
        return frame, [of_file[path] for path in self.paths]

    def require(self, columns: list[Any]) -> None:
        found = {}
        for path in self.paths:
            with fsspec.open(path) as file:
                found[path] = {*pyarrow.parquet.read_schema(file).names}
        # A column that is in no file comes from the names of directories.
        stored = {*map(str, columns)} & set().union(*found.values())
        for path, own in found.items():
            if lacking := stored - own:
                error = DataError(f"there is no column {min(lacking)!r}")
                error.partition = path
                raise error from None

    def name_file(self, error: DataError) -> None:
        """Put the file in place of its number."""
        if self.are_sequences and isinstance(error.sequence, int):
            error.partition = error.sequence
            error.sequence = None
        if self.apart and isinstance(error.partition, int):
            error.partition = self.paths[error.partition]


def _is_empty(path: str) -> bool:
    with fsspec.open(path) as file:
        return not pyarrow.parquet.read_metadata(file).num_rows


def _is_hidden(relative_path: str) -> bool:
    """Whether it is, or lies under, a hidden file or a leftover such as Spark's `_temporary`."""
    return any(part.startswith(("_", ".")) for part in relative_path.split("/"))


def _is_data(relative_path: str) -> bool:
    return relative_path.lower().endswith(EXTENSIONS) and not _is_hidden(relative_path)


def _expand(path: str) -> list[str]:
    system, pattern = fsspec.url_to_fs(path)
    files: list[str] = []
    stem = pattern.partition("*")[0].rpartition("/")[0]
    for match in system.glob(pattern) if "*" in pattern else [pattern]:
        if match != pattern and _is_hidden(match.removeprefix(stem)):
            continue
        if system.isdir(match):
            found = system.find(match, detail=True)
            files += [file for file in found if _is_data(file.removeprefix(match)) and found[file]["size"]]
        else:
            files.append(match)
    if not files:
        raise FileNotFoundError(f"there are no Parquet files in {path}")
    # The file system leaves out a URL's protocol and host, so all before the first star is put back as it was given.
    given, stripped = (each.partition("*")[0].rstrip("/") for each in (path if "://" in path else pattern, pattern))
    return [given + file.removeprefix(stripped) for file in sorted(files, key=natural_sort_key)]


@contextlib.contextmanager
def opened(data: Source) -> Iterator[Frame]:
    """The data. Errors that are raised meanwhile name its files."""
    if isinstance(data, dd.DataFrame):
        yield Frame(data)
        return
    files = Files(data)
    try:
        yield files
    except DataError as error:
        files.name_file(error)
        raise
