"""How much to read for each block."""

from __future__ import annotations

from tfrcodec.spans import Array

# The first block is small, so that the first record comes soon. Later ones hold enough records
# to spread NumPy's cost per call, and few enough bytes to stay in the cache.
_FIRST_BYTES = 2**18
_FEWEST_BYTES, _USUAL_BYTES, _MOST_BYTES = 2**21, 7 * 2**20, 14 * 2**20
_FEWEST_RECORDS, _RECORDS = 1024, 6144
_BLOB_BYTES = 2**16  # a longer record holds a blob, not many features, and gains nothing from a larger block
_LARGEST_BATCH_BYTES = 2**24


class Pacing:
    """Sizes blocks by the records so far, and ends them where a batch ends, which saves joining."""

    def __init__(self, batch_size: int = 1, most_bytes: int = _MOST_BYTES) -> None:
        self.size = _FIRST_BYTES
        self._batch_size = batch_size
        self._most_bytes = most_bytes
        self._records = 0

    def keep(self, bounds: Array, may_wait: bool) -> int:
        """Return how many of the records at `bounds` to pass on now. Only if `may_wait` is it not all."""
        count, batch = len(bounds) - 1, self._batch_size
        size = int(bounds[-1] - bounds[0])
        usual = min(max(_RECORDS * size // count, _FEWEST_BYTES), _USUAL_BYTES)
        wide = _FEWEST_RECORDS * size // count if size // count < _BLOB_BYTES else 0
        self.size = min(max(wide, usual), self._most_bytes)
        if batch > 1 and (batch_bytes := batch * size // count) <= _LARGEST_BATCH_BYTES:
            records = max(1, round(self.size / batch_bytes)) * batch
            # Room for records that are larger than these by chance.
            self.size = (records + int(records**0.5) + 1) * size // count
            if may_wait:
                count = max(0, count - (self._records + count) % batch)
                self.size = max(self.size, 0 if count else size + size // 4)
        self._records += count
        return count
