"""A summary of any number of bytes values, in bounded memory."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from tfrcodec.example.columns import BytesColumn
from tfrcodec.spans import Array, split_spans
from tfrcodec.summary.contents import as_text, file_format, tensor_type
from tfrcodec.summary.sketches import Distribution, Numbers, Tally

KEPT_BYTES = 100


@dataclass(frozen=True)
class Strings:
    """Bytes values in summary.

    `contents` counts those that are not empty by what they hold: "text", "JPEG", "binary", ...
    `commonest` gives at most the first 100 bytes of each. `distinct` is as in a `Distribution`.
    """

    count: int
    sizes: Distribution
    contents: dict[str, int]
    distinct: int | None
    commonest: list[tuple[bytes, int]]


class StringCounter:
    """Collects `Strings`. Values are tallied by their 64-bit hashes, so long ones cost no more memory."""

    def __init__(self) -> None:
        self._sizes = Numbers()
        self._contents: Counter[str] = Counter()
        self._tally = Tally()
        self._heads: Array = np.empty(0, object)  # one for each of the tally's keys

    def add(self, column: BytesColumn, capacity: int) -> None:
        if not len(column):
            return
        starts, sizes = column.offsets[:-1], np.diff(column.offsets)
        self._sizes.add(sizes, capacity)
        values = column.tolist()
        hashes = np.fromiter(map(hash, values), np.int64, len(values))
        order = hashes.argsort()
        hashes = hashes.take(order)
        firsts = np.concatenate([[True], hashes[1:] != hashes[:-1]]).nonzero()[0]
        hashes, examples, counts = (
            hashes.take(firsts),
            order.take(firsts),
            np.diff(firsts, append=len(values)),
        )

        if as_text(column.data.tobytes()) is not None:
            self._contents["text"] += int(np.count_nonzero(sizes))
        else:
            for example, count in zip(examples.tolist(), counts.tolist()):
                self._contents[_content(values[example])] += count * bool(values[example])

        earlier = self._tally.keys
        self._tally.add(hashes, counts, capacity)
        assert self._tally.keys is not None
        kept = self._tally.keys
        at = hashes.searchsorted(kept).clip(max=len(hashes) - 1)
        here = hashes.take(at) == kept
        heads = np.empty(len(kept), object)
        if earlier is not None:
            heads[~here] = self._heads.take(earlier.searchsorted(kept[~here]))
        chosen = examples.take(at[here])
        in_order = chosen.argsort()
        chosen = chosen.take(in_order)
        cut = split_spans(column.data, starts.take(chosen), np.minimum(sizes.take(chosen), KEPT_BYTES))
        heads[here.nonzero()[0].take(in_order)] = np.array(cut, object)
        self._heads = heads

    def result(self) -> Strings:
        sizes = self._sizes.result()
        contents = dict(sorted((+self._contents).items(), key=lambda item: (-item[1], item[0])))
        return Strings(sizes.count, sizes, contents, self._tally.distinct, self._tally.commonest(self._heads))


def _content(value: bytes) -> str:
    if as_text(value) is not None:
        return "text"
    if name := file_format(value):
        return name
    return f"{tensor[0]} tensor" if (tensor := tensor_type(value)) else "binary"
