"""Seeded shuffles whose later epochs come out the same after a checkpoint is restored.

A shuffle draws each epoch's order from a generator, which only a live iterator of that shuffle saves.
Near an epoch's end TensorFlow drops those iterators, and a restored run would start the orders again.
So all shuffles share one generator, and an idle shuffle beside the pipeline keeps it in the checkpoint.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tfrcodec.tf.graph import plain


class Shuffler:
    """With no seed there is no order to keep, and the shuffles are TensorFlow's usual ones."""

    def __init__(self, seed: int | None) -> None:
        # The second seed is not 0, since two zeros ask for a random order.
        self._seeds = {} if seed is None else {"seed": int(seed) % 2**63, "seed2": 1}
        self._generator = None
        if self._seeds:
            self._generator = tf.raw_ops.AnonymousSeedGenerator(**self._seeds, reshuffle=True)

    def shuffle(self, items: Any, buffer_size: int) -> Any:
        if not self._generator:
            return items.shuffle(buffer_size)
        op = tf.raw_ops.ShuffleDatasetV3(
            input_dataset=tf.data.experimental.to_variant(items),
            buffer_size=buffer_size,
            seed_generator=self._generator.handle,
            **self._seeds,
            **items._flat_structure,
        )
        shuffled = tf.data.experimental.from_variant(op, items.element_spec)
        shuffled.kept_alive = self._generator, items  # the generator goes when its `deleter` does
        return shuffled

    def saved_with(self, batches: Any, files: int) -> Any:
        """Return `batches` with iterators that always save the generator. Each may be paired with a dummy."""
        if not self._generator:
            return batches

        def idle(_: Any) -> Any:
            # `tf.distribute` divides by files only if each branch has a reader, and a file for each worker.
            nothing = tf.data.TFRecordDataset("").take(0).map(plain(lambda _: tf.constant(0, tf.int64)))
            return nothing.concatenate(tf.data.Dataset.range(2**62))

        keeper = self.shuffle(tf.data.Dataset.range(files), 1).flat_map(plain(idle))
        keeper = keeper.apply(tf.data.experimental.assert_cardinality(tf.data.INFINITE_CARDINALITY))
        return tf.data.Dataset.zip(batches, keeper)
