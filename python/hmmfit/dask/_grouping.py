"""Brings the rows of each sequence together, in shards of equal size and in order of first appearance.

A row's *position* is its partition and its number there, in one integer. A sequence's *origin* is the position of
its first row. Shards are ranges of origins. To find the origins, each partition lists its *pieces* of sequences, and
a shuffle of those lists brings the pieces of a sequence together. The client only sees a sample of the origins.
"""

import functools
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, Future

from .._base import DataError, Integers
from .._reading import Reading, read
from .._table import tabulate
from ._source import Partitions, Roles, select
from ._tasks import each, worker_threads

ROW_BITS = 40
MARKS = 256
"""Origins sampled for each shard. Sizes differ by about one part in so many, and by the length of a sequence."""
KEY, POSITION, TARGET = "hmmfit key", "hmmfit position", "hmmfit target"
"""Our own columns: the sequence, the position, and the partition to go to."""
KEY_TYPE = "string[pyarrow]"


class Grouping:
    """Which rows belong together."""

    def __init__(self, partitions: Partitions) -> None:
        self.client = client = partitions.client
        self.total, self.count = sum(partitions.sizes), len(partitions.sizes)
        label = functools.partial(_label, partitions.dtypes, partitions.roles, partitions.files)
        self.meta = label(partitions.sample.iloc[:0], 0)
        self.rows = each(client, label, partitions.futures, range(self.count))
        pieces = each(client, _pieces, self.rows)
        self.buckets = each(client, _origins, _shuffle(client, pieces, _pieces(self.meta), None))
        self.spans = any(client.gather(each(client, _spans, self.buckets)))
        """Whether any sequence has rows in several partitions."""

    def shards(self, count: int) -> list[list[Future]]:
        """The frames that make up each of at most `count` shards, none of which is empty."""
        client, cuts = self.client, self._cuts(count)
        if self.spans:
            meta = _origins(_pieces(self.meta))
            origins = self.homeward(each(client, _without_key, self.buckets), _without_key(meta))
            aimed = each(client, functools.partial(_aim, cuts), self.rows, origins)
            return [[frame] for frame in _shuffle(client, aimed, self.meta.assign(**{TARGET: 0}), len(cuts) + 1)]
        aimed = each(client, functools.partial(_aim, cuts), self.rows)
        shards = []
        for shard, (first, end) in enumerate(zip([0, *cuts], [*cuts, self.count << ROW_BITS], strict=True)):
            sources = aimed[first >> ROW_BITS : ((end - 1) >> ROW_BITS) + 1]
            shards.append(each(client, functools.partial(_bound_for, shard), sources))
        return shards

    def whole_sequences(self) -> list[Future]:
        """Frames among which no sequence is divided: the partitions themselves, if they will do."""
        return [frame for (frame,) in self.shards(self.count)] if self.spans else self.rows

    def homeward(self, frames: list[Future], meta: pd.DataFrame) -> list[Future]:
        """Send each row to the partition that its position names."""
        return _shuffle(self.client, each(self.client, _aim_home, frames), _aim_home(meta), self.count)

    def _cuts(self, count: int) -> Integers:
        """The origin at which each shard but the first begins."""
        stride = self.total / max(MARKS * count, 4 * self.count)
        # Buckets are alike, so they take turns within a stride.
        offsets = [stride * (bucket + 0.5) / len(self.buckets) for bucket in range(len(self.buckets))]
        sampled = each(self.client, functools.partial(_marks, stride), self.buckets, offsets)
        marks = np.sort(np.concatenate(self.client.gather(sampled)))
        cuts: Integers = np.unique(marks[np.arange(count) * len(marks) // count])[1:]
        return cuts


def _shuffle(client: Client, frames: list[Future], meta: pd.DataFrame, count: int | None) -> list[Future]:
    """Dask's shuffle: to the target among `count` partitions, or without a count by a hash of the key."""
    # The default method goes through Arrow, which has no type for mixed objects.
    method = "tasks" if any(dtype == "O" or dtype == "category" for dtype in meta.dtypes) else None
    frame = collection(frames, meta)
    if count is None:
        frame = frame.shuffle(KEY, ignore_index=True, shuffle_method=method)
    else:
        frame = frame.set_index(TARGET, divisions=[*range(count + 1)], shuffle_method=method)
    futures: list[Future] = client.compute(frame.to_delayed())
    return futures


def collection(frames: list[Future], meta: pd.DataFrame, divisions: Any = None) -> dd.DataFrame:
    """The frames as they are, without Dask's turning objects into strings."""
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(frames, meta=meta, divisions=divisions, verify_meta=False)


def _label(dtypes: dict[str, Any], roles: Roles, files: bool, partition: pd.DataFrame, number: int) -> pd.DataFrame:
    """The needed columns in the agreed types, with a key in place of the sequence, and a position for each row."""
    rows = select(roles.columns, partition) if len(partition) else pd.DataFrame(columns=roles.columns)
    keys: Any = np.int64(number if files else 0)
    if roles.sequence is not None:
        keys = _keys(rows.pop(roles.sequence), number)
    rows = rows.astype({name: dtypes[name] for name in rows.columns})
    rows[POSITION] = (number << ROW_BITS) + np.arange(len(rows), dtype=np.int64)
    rows[KEY] = keys
    return rows


def _keys(ids: pd.Series, number: int) -> Any:
    """Each row's id as the reader spells it, which is the same in every partition."""
    if ids.empty:
        return pd.array([], KEY_TYPE)
    # The reader needs something to observe.
    table = tabulate(ids.to_frame().assign(**{KEY: 0.0}), None, None)
    try:
        data = read(table, Reading(sequence=ids.name, kinds=[(KEY, False)]), worker_threads())
    except DataError as error:
        error.partition = number
        raise
    lengths = data.corpus.lengths()
    return pd.array(data.names(), KEY_TYPE).take(data.restore(np.repeat(np.arange(len(lengths)), lengths)))


def _number(rows: pd.DataFrame) -> tuple[Integers, Integers]:
    """Each row's piece, and each piece's first row."""
    numbers = pd.factorize(rows[KEY])[0]
    return numbers, np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))


def _pieces(rows: pd.DataFrame) -> pd.DataFrame:
    numbers, firsts = _number(rows)
    return rows[[KEY, POSITION]].iloc[firsts].assign(length=np.bincount(numbers).astype(np.int64))


def _origins(pieces: pd.DataFrame) -> pd.DataFrame:
    return pieces.assign(origin=pieces.groupby(KEY, observed=True, sort=False)[POSITION].transform("min"))


def _spans(pieces: pd.DataFrame) -> bool:
    return bool((pieces["origin"] != pieces[POSITION]).any())


def _marks(stride: float, pieces: pd.DataFrame, offset: float) -> Integers:
    """The origin of a row every `stride` rows, were they in order."""
    pieces = pieces.sort_values("origin")
    ends = np.cumsum(pieces["length"].to_numpy())
    rows = np.arange(offset, pieces["length"].sum(), stride)
    origins: Integers = pieces["origin"].to_numpy(np.int64)[np.searchsorted(ends[:-1], rows, side="right")]
    return origins


def _without_key(pieces: pd.DataFrame) -> pd.DataFrame:
    return pieces[[POSITION, "origin"]]


def _aim_home(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(**{TARGET: frame[POSITION].to_numpy(np.int64) >> ROW_BITS})


def _aim(cuts: Integers, rows: pd.DataFrame, pieces: pd.DataFrame | None = None) -> pd.DataFrame:
    """The rows with their shards. `pieces` has their origins, unless all are in this partition."""
    numbers, firsts = _number(rows)
    origins = rows[POSITION].iloc[firsts] if pieces is None else pieces.sort_values(POSITION)["origin"]
    return rows.assign(**{TARGET: np.searchsorted(cuts, origins.to_numpy(np.int64), side="right")[numbers]})


def _bound_for(shard: int, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows[TARGET] == shard]
