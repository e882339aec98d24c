"""TFRecord to TFRecord."""

import pytest

import tfrcodec as tfr
from tests import oracle
from tests.core.wire import floats, ints, strings
from tfrcodec import convert

PAYLOADS = [b"", b"\xff no Example", *(bytes([n]) * n for n in range(100))]


@pytest.mark.parametrize(("options", "files"), [({"shards": 3}, 3), ({"shard_bytes": 4000}, 2), ({}, 1)])
def test_payloads_of_any_kind_are_resharded_and_recompressed(path, tmp_path, options, files):
    oracle.write(path, PAYLOADS, "zlib")
    assert convert.copy_records(path, tmp_path / "out/a.gz", **options).records == 102
    shards = sorted((tmp_path / "out").iterdir())
    assert len(shards) == files
    assert [payload for shard in shards for payload in oracle.read(shard, "gzip")] == PAYLOADS


def test_chosen_features_are_kept_as_they_are(path, tmp_path):
    kept = [{"a": ints(1), "b": None}, {"a": floats(), "b": strings(b"x" * 300)}, {}]
    payloads = [oracle.example(record | {"c": ints(5)}) for record in kept]
    joined = oracle.example({"a": ints(1), "c": ints(2)}) + oracle.example({"a": ints(3)})
    for extra, expected in (([], kept), ([joined], [*kept, {"a": ints(3)}])):
        oracle.write(path, payloads + extra)
        convert.copy_records(path, tmp_path / "out", columns=["a", "b"])
        assert oracle.read(tmp_path / "out") == list(map(oracle.example, expected))


def test_feature_lists_can_be_chosen(path, tmp_path):
    oracle.write(path, [oracle.sequence_example({"a": ints(1), "b": ints(2)}, {"s": [ints(1)], "t": []})])
    convert.copy_records(path, tmp_path / "out", columns=["a", "s"])
    assert oracle.read(tmp_path / "out") == [oracle.sequence_example({"a": ints(1)}, {"s": [ints(1)]})]


@pytest.mark.parametrize(
    ("payload", "message"),
    [(oracle.example({"label": ints(1)}), "Did you mean 'label'"), (b"\xff", "record 0.*not an Example")],
)
def test_a_choice_that_cannot_be_made_writes_nothing(path, tmp_path, payload, message):
    oracle.write(path, [payload])
    with pytest.raises(tfr.SchemaError, match=message):
        convert.copy_records(path, tmp_path / "out", columns=["lable"])
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("function", ["copy_records", "to_csv", "to_jsonl", "to_parquet", "to_npz"])
def test_damage_is_an_error_or_is_reported_once(path, tmp_path, function):
    content = bytearray(oracle.write(path, [oracle.example({"a": ints(n)}) for n in range(5)]))
    content[80] ^= 1
    path.write_bytes(content)
    with pytest.raises(tfr.CorruptRecordError):
        getattr(convert, function)(path, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    losses = []
    assert getattr(convert, function)(path, tmp_path / "out", on_corrupt=losses.append).records == 4
    assert len(losses) == 1
