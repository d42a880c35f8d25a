"""The user's data as partitions: those of a frame, or Parquet files in the order in which they are listed."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import dask.dataframe as dd
import fsspec
import pyarrow.parquet
from dask.utils import natural_sort_key

Path = str | os.PathLike[str]
Source: TypeAlias = dd.DataFrame | Path | Sequence[Path]
EXTENSIONS = (".parquet", ".parq", ".pq")


class Frame:
    """A Dask DataFrame, which has its partitions in order already."""

    are_sequences = False
    """Whether each partition is one sequence."""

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

    def __init__(self, data: Any) -> None:
        paths = data if isinstance(data, list | tuple) else [data]
        if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
            raise ValueError(f"data must be a Dask DataFrame or paths of Parquet files, not {type(data).__name__}")
        self.paths = [file for path in paths for file in _expand(os.fspath(path))]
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
                raise ValueError(f"{path}: there is no column {min(lacking)!r}") from None

    def reword(self, message: str) -> str:
        """The message, with the file in place of its number."""
        numbered = "partition|sequence" if self.are_sequences else "partition"
        pattern = rf"\b(?:{numbered}) (\d+)(?=, (?:row|step) )"
        return re.sub(pattern, lambda place: self.paths[int(place[1])], message, count=1) if self.apart else message


def _expand(path: str) -> list[str]:
    system, pattern = fsspec.url_to_fs(path)
    files: list[str] = []
    for match in system.glob(pattern) if "*" in pattern else [pattern]:
        if system.isdir(match):
            files += [file for file in system.find(match) if file.endswith(EXTENSIONS)]
        elif match == pattern or not os.path.basename(match).startswith(("_", ".")):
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
    except ValueError as error:
        error.args = (files.reword(str(error)),)
        raise
