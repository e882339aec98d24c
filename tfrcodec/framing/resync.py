"""Find the next record after damage, without taking a payload's content for records.

Checksums show that bytes are a record, but not that it is one of the file's own: a payload may
hold framed records. What tells them apart is how their chain ends. The file's own go on to its
end or to the next damage. Nested ones always stop at the rest of the enclosing record, which is
at least its four bytes of checksum. So the chain that follows damage is held back until it has
ended, or has outrun any record that could enclose it, and only then is it judged.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from crc32c import crc32c

from tfrcodec.framing.checksum import FOOTER, HEADER, LENGTH, mask
from tfrcodec.framing.gaps import Break, Gap, Lost, Piece, Run
from tfrcodec.limits import MAX_RECORD_BYTES
from tfrcodec.spans import Array, windows

# How far a chain is followed before it is trusted: after damage of unknown extent, and after a
# damaged record whose end is known. Both grow to `_SIZE_MARGIN` times the file's largest record.
LOOKAHEAD, _SHORT_LOOKAHEAD = 2**26, 2**16
_SIZE_MARGIN = 4
_FEW_RECORDS = 8
_EXAMPLE_TAGS = b"\x0a\x12"  # what follows a bytes value inside an Example or a SequenceExample
_SEARCH_BYTES = 2**18

_AMBIGUOUS = "these valid records may be the content of a damaged record"


def find_headers(data: Array, start: int, stop: int) -> Array:
    """Return the offsets of all valid headers, of records within the limit, in `data[start:stop]`."""
    found = [
        low + _headers_in(data[low : min(low + _SEARCH_BYTES + HEADER.size - 1, stop)])
        for low in range(start, stop - HEADER.size + 1, _SEARCH_BYTES)
    ]
    return np.concatenate([np.empty(0, np.int64), *found])


def _headers_in(data: Array) -> Array:
    """A length within the limit ends in four zero bytes, which leaves few places to check."""
    zero = data == 0
    zero = zero[:-1] & zero[1:]
    zero = zero[:-2] & zero[2:]
    places = (zero[4:-4] > (zero[:-8] & zero[8:])).nonzero()[0]  # twelve zeros are no header
    if not len(places):
        return places
    words = windows(data, "<u4")
    lengths = words[places]
    low, high = _length_crc_tables()
    stored = mask(low.take(lengths & 0xFFFF) ^ high.take(lengths >> 16))
    return places[(stored == words[places + LENGTH.size]) & (lengths <= MAX_RECORD_BYTES)]


@cache
def _length_crc_tables() -> tuple[Array, Array]:
    """Return two tables whose entries for the halves of a 32-bit length XOR to its CRC.

    A CRC is linear, so a table for one more bit is the table so far, then the same XOR that bit's effect.
    """
    of_zero = crc32c(LENGTH.pack(0))
    tables = [np.array([of_zero], np.uint32), np.array([0], np.uint32)]
    for bit in range(32):
        table = tables[bit // 16]
        tables[bit // 16] = np.append(table, table ^ np.uint32(crc32c(LENGTH.pack(1 << bit)) ^ of_zero))
    return tables[0], tables[1]


def resynchronise(pieces: Iterable[Piece], keep_ambiguous: bool = False) -> Iterator[Run | Lost]:
    """Yield the file's own records and the ranges that are lost, in order. Together they cover the stream."""
    judge, last = _Judge(keep_ambiguous), None
    for item in judge.settle(pieces):
        if isinstance(item, Lost) and last is not None and last.kind == item.kind:
            last = last._replace(end=item.end)
            continue
        if last is not None:
            yield last
        if isinstance(item, Lost):
            last = item
        else:
            last = None
            yield item
    if last is not None:
        yield last


def _holds_records(run: Run | None) -> bool:
    """Tell whether a payload near the end of `run` has a header in it."""
    if run is None:
        return False
    end = int(run.bounds[-1])
    found = find_headers(run.data, max(int(run.bounds[0]), end - _SHORT_LOOKAHEAD), end)
    ends = run.bounds[run.bounds.searchsorted(found)]
    return bool((ends - found > HEADER.size).any())  # not a record's own, nor a payload of 8 bytes


class _Judge:
    """Holds what follows damage until it can be judged.

    `_chain` is the records being judged. It goes on across damaged records whose ends are known.
    `_suspect` starts at the damage before it, and takes in every later byte, in case all that
    proves to be one record. `_aside` is what lies between the two.
    """

    def __init__(self, keep_ambiguous: bool) -> None:
        self._keep_ambiguous = keep_ambiguous
        self._largest = self._records = self._bytes = 0  # of the records that were accepted
        self._latest: Run | None = None
        self._start_over()

    def _start_over(self) -> None:
        self._chain: list[Run | Lost] = []
        self._aside: list[Run | Lost] = []
        self._suspect: Gap | None = None
        self._linked = True  # the chain starts just where a damaged record ends
        self._claimed_end = 0  # the furthest that the header of a damaged record reaches
        self._nesting_seen = False

    def settle(self, pieces: Iterable[Piece]) -> Iterator[Run | Lost]:
        gap = None
        for piece in pieces:
            if gap and isinstance(piece, Run | Break):
                yield from self._close(gap, at_end=False)
                gap = None
            if isinstance(piece, Break):
                gap = Gap(piece)
            elif isinstance(piece, Run):
                yield from self._extend(piece)
            else:
                assert gap is not None
                gap.add(piece)
                if self._suspect:
                    self._suspect.add(piece)
        if gap:
            yield from self._close(gap, at_end=True)
        if self._chain and self._is_claimed():
            self._set_aside()
        yield from self._release()

    def _extend(self, run: Run) -> Iterator[Run | Lost]:
        self._chain.append(run)
        if self._suspect:
            self._suspect.add(run.data[run.bounds[0] : run.bounds[-1]])
        yield from self._release_if_outrun()

    def _close(self, gap: Gap, at_end: bool) -> Iterator[Run | Lost]:
        """Judge the chain by the gap that ends it."""
        suspect = self._suspect
        if suspect and not self._linked and suspect.is_one_record():
            before = [item for item in self._aside if item.end <= suspect.start]
            self._start_over()
            self._chain, gap = before, suspect
        if self._chain and self._is_claimed():
            self._set_aside()
            self._nesting_seen = True
        is_too_short_to_tell = self._chain and gap.size < FOOTER.size and not at_end and not self._linked
        if gap.is_one_record() or is_too_short_to_tell:
            self._chain.append(gap.lost(at_end))
            self._suspect = self._suspect or gap
            yield from self._release_if_outrun()
            return
        if self._chain and self._may_be_nested(gap, at_end):
            self._set_aside()
        if suspect is None or self._chain or gap.start > self._horizon(suspect.start):
            yield from self._release()
            self._suspect = gap
        elif self._linked:
            self._suspect = gap
        # A payload of 8 bytes and its checksum look like a header. Amid junk, that claims nothing.
        if gap.size != HEADER.size or not (self._aside and isinstance(self._aside[-1], Lost)):
            self._claimed_end = max(self._claimed_end, gap.claimed_end)
        self._aside.append(gap.lost(at_end))
        self._linked = False

    def _may_be_nested(self, gap: Gap, at_end: bool) -> bool:
        """Tell whether `gap` may be the rest of a record around the chain, and not new damage."""
        if gap.claimed_end or gap.all_zeros or (at_end and gap.size < FOOTER.size):
            return False
        runs = [run for run in self._chain if isinstance(run, Run)]
        largest = max([self._largest, *(run.largest() for run in runs)])
        longest = max(_SHORT_LOOKAHEAD, _SIZE_MARGIN * largest)
        if (at_end or gap.size >= HEADER.size) and gap.starts_like_a_header(longest):
            return False
        if gap.size == FOOTER.size or gap.head[0] in _EXAMPLE_TAGS or _holds_records(self._latest):
            self._nesting_seen = True
        return self._nesting_seen or (not self._linked and not self._is_typical(runs))

    def _is_typical(self, runs: list[Run]) -> bool:
        """Tell whether records between two unexplained gaps are too many to nest, and of the usual size."""
        records = sum(len(run.bounds) - 1 for run in runs)
        size = sum(run.end - run.start for run in runs)
        if records <= _FEW_RECORDS or size <= _SIZE_MARGIN * self._largest:
            return False
        return not self._records or 1 / 2 < (size / records) / (self._bytes / self._records) < 2

    def _is_claimed(self) -> bool:
        return self._chain[-1].end <= self._claimed_end - FOOTER.size

    def _horizon(self, start: int) -> int:
        lookahead = _SHORT_LOOKAHEAD if self._linked else LOOKAHEAD
        return max(self._claimed_end, start + max(lookahead, _SIZE_MARGIN * self._largest))

    def _release_if_outrun(self) -> Iterator[Run | Lost]:
        if self._suspect is None or self._chain[-1].end > self._horizon(self._chain[0].start):
            yield from self._release()

    def _set_aside(self) -> None:
        self._aside += self._chain
        self._chain = []

    def _release(self) -> Iterator[Run | Lost]:
        """Accept the chain, and give out all that is held."""
        aside, chain = self._aside, self._chain[::-1]
        self._start_over()
        for item in aside:
            is_left_out = isinstance(item, Run) and not self._keep_ambiguous
            yield Lost(item.start, item.end, "ambiguous", _AMBIGUOUS) if is_left_out else item
        while chain:
            if isinstance(item := chain.pop(), Run):
                self._latest, self._largest = item, max(self._largest, item.largest())
                self._records += len(item.bounds) - 1
                self._bytes += item.end - item.start
            yield item
