"""`dataset`: check the options, then put the stages together."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import tensorflow as tf

from tfrcodec.decoding import decoder_for
from tfrcodec.errors import SchemaError, positive_int, suggest_names
from tfrcodec.example.decoder import column_names
from tfrcodec.example.specs import Image, Schema, Sequence
from tfrcodec.storage import File, Source, StorageOptions
from tfrcodec.stream import read_blocks
from tfrcodec.tf.graph import plain
from tfrcodec.tf.images import Size
from tfrcodec.tf.parsing import parse_batch
from tfrcodec.tf.records import openable_files, read_epoch
from tfrcodec.tf.shuffling import Shuffler
from tfrcodec.tf.survey import SMALL_SOURCE_BYTES, record_count, survey, total_bytes
from tfrcodec.tf.values import pad as pad_rows


@plain
def dataset(
    source: Source,
    schema: Schema | None = None,
    *,
    batch_size: int,
    shuffle: bool = False,
    seed: int | None = None,
    epochs: int | None = 1,
    label: str | Iterable[str] | None = None,
    device: str | None = None,
    columns: Iterable[str] | None = None,
    shard: tuple[int, int] = (0, 1),
    drop_remainder: bool = False,
    pad: bool | Mapping[str, int | None] = False,
    pad_value: float = 0,
    resize: Size | Mapping[str, Size] | None = None,
    transform: Callable[..., Any] | None = None,
    shuffle_bytes: int = 256 << 20,
    count_records: bool | None = None,
    split: str | None = None,
    on_corrupt: str = "raise",
    storage_options: StorageOptions = None,
) -> tf.data.Dataset:
    """Return a `tf.data.Dataset` of decoded batches, in which each epoch holds every record once.

    An element is a dict of tensors. With `label` it is `(features, label)`, and a lone feature is
    then a bare tensor. A record that does not fit raises TensorFlow's `InvalidArgumentError`.

    Args:
        shuffle: Mix files, and records in a buffer of `shuffle_bytes`, anew in each epoch.
        epochs: None repeats for ever.
        device: Prefetch to this device, such as "/gpu:0". Ragged values are padded first.
        shard: (index, count), to give each worker its own part of the records.
        pad: True pads every ragged feature to its batch's longest row. A dict from name to length
            (or None) pads those features. Numbers are padded with `pad_value`, strings with b"".
        resize: (height, width) for every `Image`, or a dict of those by name.
        transform: Applied to each batch as `Dataset.map` would, before the copy to `device`.
        count_records: Read the files through first, which verifies them and tells Keras the number
            of steps. By default that is done for up to 256 MiB.
    """
    index, workers = shard
    batch_size, shuffle_bytes = (
        positive_int("batch_size", batch_size),
        positive_int("shuffle_bytes", shuffle_bytes),
    )
    epochs = None if epochs is None else positive_int("epochs", epochs)
    if not 0 <= index < workers:
        raise ValueError(f"shard is (index, count), with 0 <= index < count, not {shard}")
    if on_corrupt != "raise":
        raise ValueError("TensorFlow cannot read on past damage. Train on the output of `tfrcodec repair`.")
    target = None if device is None else _find_device(device)
    files = openable_files(source, split, storage_options)
    parse = _parser(_schema(files, schema, columns, label), label, pad, pad_value, resize)

    if len(files) >= workers and total_bytes(files) > SMALL_SOURCE_BYTES:
        files, shard = files[index::workers], (0, 1)
    if count_records is None:
        count_records = total_bytes(files) <= max(SMALL_SOURCE_BYTES, shuffle_bytes * shuffle)
    surveys = survey(files, count_records)
    shuffler = Shuffler(seed if shuffle else None)
    batches = read_epoch(surveys, shuffle_bytes if shuffle else None, shuffler, shard)
    batches = batches.batch(batch_size, drop_remainder)
    if (count := record_count(surveys)) is not None:
        whole, rest = divmod(len(range(shard[0], count, shard[1])), batch_size)
        steps = whole + (rest > 0 and not drop_remainder)
        if epochs is None and not steps:
            raise ValueError(
                f"{count:,} records give this shard no batch to repeat. "
                "Use a smaller batch_size or fewer shards."
            )
        batches = batches.apply(tf.data.experimental.assert_cardinality(steps))
    if epochs != 1:
        batches = batches.repeat(epochs)
    batches = shuffler.saved_with(batches, len(files))

    for stage in filter(None, [plain(parse), transform, target and plain(_densify(pad_value))]):
        batches = batches.map(stage, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)
    if workers > 1:  # or `tf.distribute` would divide the shard again
        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
        batches = batches.with_options(options)
    if not target:
        return batches.prefetch(tf.data.AUTOTUNE)
    copied = batches.apply(tf.data.experimental.prefetch_to_device(target))
    copied.cardinality = batches.cardinality  # the copy forgets it, and no op may follow to restore it
    return copied


def _find_device(device: str) -> str:
    """Return the device's full name. Left to itself, TensorFlow would use the CPU for one that is absent."""
    names = [found.name for found in tf.config.list_logical_devices()]
    wanted = str(device).lower().rpartition("/")[2].removeprefix("device:")
    for name in names:
        if name.lower().rpartition("device:")[2] in (wanted, f"{wanted}:0"):
            return name
    raise ValueError(f"there is no device {device!r}. TensorFlow sees {', '.join(names)}.")


def _schema(
    files: list[File], schema: Schema | None, columns: Iterable[str] | None, label: str | Iterable[str] | None
) -> Schema:
    names = column_names(columns)
    if names is not None:
        names = list(dict.fromkeys(names + (column_names(label) or [])))
    chosen = decoder_for(files, schema, names, read_blocks(files))[0].schema
    if not chosen:
        raise SchemaError("there are no features to read. For an empty source, pass a schema.", files[0].name)
    return chosen


def _check_names(names: Iterable[str], known: Iterable[str], problem: str) -> None:
    for name in names:
        if name not in known:
            raise SchemaError(f"{problem} {suggest_names(name, known)}", feature=name)


def _parser(
    schema: Schema,
    label: str | Iterable[str] | None,
    pad: bool | Mapping[str, int | None],
    pad_value: float,
    resize: Size | Mapping[str, Size] | None,
) -> Callable[..., Any]:
    """Return the function from a batch of payloads to an element."""
    labels = column_names(label) or []
    _check_names(labels, schema, "the label is not in the schema.")
    if labels and not schema.keys() - labels:
        raise SchemaError("there are no features beside the label.", feature=labels[0])
    steps = {name: spec.spec if isinstance(spec, Sequence) else spec for name, spec in schema.items()}
    images = [name for name, spec in steps.items() if isinstance(spec, Image)]
    if resize and not images:
        raise SchemaError("there is no image to resize. Pass a schema that declares one as Image().")
    sizes = resize if isinstance(resize, Mapping) else dict.fromkeys(images, resize) if resize else {}
    _check_names(sizes, images, "resize names a feature that the schema does not declare as an Image.")
    lengths = pad if isinstance(pad, Mapping) else dict.fromkeys(schema if pad else ())
    _check_names(lengths, schema, "pad names a feature that is not in the schema.")

    def parse(payloads: Any, *_dummy: Any) -> Any:
        features = parse_batch(payloads, schema, sizes)
        for name, length in lengths.items():
            values, about = features[name], f"feature {name}: "
            if not isinstance(values, tf.RaggedTensor) and length is not None:
                if values.shape[1:2] == [length]:
                    continue
                if values.shape.rank < 2:
                    raise SchemaError(
                        "it has one value a record. To pad it, declare it VarLen.", feature=name
                    )
                values = tf.RaggedTensor.from_tensor(values)
            if isinstance(values, tf.RaggedTensor):
                features[name] = pad_rows(values, length, pad_value, about)
        if payloads.shape[0]:
            features = {name: _with_rows(values, payloads.shape[0]) for name, values in features.items()}
        if not labels:
            return features
        targets = {name: features.pop(name) for name in labels}
        inputs = features if len(features) > 1 else features.popitem()[1]
        return inputs, targets[label] if isinstance(label, str) else targets

    return parse


def _with_rows(values: Any, rows: int) -> Any:
    """Put a fixed batch size in a dense tensor's static shape, which XLA and TPUs need."""
    return (
        values if isinstance(values, tf.RaggedTensor) else tf.ensure_shape(values, (rows, *values.shape[1:]))
    )


def _densify(fill: float) -> Callable[..., Any]:
    """Return the stage that pads what is still ragged, which cannot be copied to a device."""

    def dense(values: Any) -> Any:
        return pad_rows(values, None, fill, "") if isinstance(values, tf.RaggedTensor) else values

    return lambda *element: tf.nest.map_structure(dense, element if len(element) > 1 else element[0])
