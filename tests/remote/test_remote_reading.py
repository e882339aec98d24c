import io
import json
import pickle
import zipfile
from itertools import count

import pytest

import tfrcodec as tfr
from tests.core import wire
from tests.remote.data import content, large, numbers
from tfrcodec.storage import resolve


@pytest.mark.parametrize("compression", wire.COMPRESSIONS)
def test_every_reader_takes_a_url(store, compression):
    url, options, expected = store.put("a", content(range(50), compression)), store.options, list(range(50))
    assert numbers(url, store) == next(tfr.read_batches(url, **options))["n"].tolist() == expected
    assert [row["n"][0] for row in tfr.read_examples(url, **options)] == expected
    assert list(tfr.read_records(url, **options)) == [*map(wire.example, wire.numbered(expected))]
    assert tfr.read_arrow(url, **options).read_all()["n"].to_pylist() == expected
    assert tfr.count(url, **options) == 50
    assert tfr.infer_schema(url, **options) == {"n": tfr.Fixed("int64")}


def test_folders_patterns_shards_and_lists_work_as_on_disk(store):
    urls = [store.put(f"set/a-0000{n}-of-00003", content([n])) for n in range(3)]
    for side in ["_SUCCESS", "a-00000-of-00003.tfindex", "_temporary/b", ".a.crc"]:
        store.put(f"set/{side}", b"no records")
    for source in ["set", "set/", "set/*", "set/a-*", "set/a@3", "set/a", "*/a-*3", "set/**"]:
        assert numbers(f"{store.url}/{source}", store) == [0, 1, 2], source
    assert numbers(urls[::-1], store) == [2, 1, 0]


@pytest.mark.parametrize("name", ["a b", "é", "a[1]", "a+b=c", "me@2x"])
def test_odd_names_are_read(store, name):
    assert numbers(store.put(f"set/{name}", content([1])), store) == [1]
    assert numbers(f"{store.url}/set", store) == [1]


def test_an_empty_file_has_no_records(store):
    assert tfr.count(store.put("a", b""), **store.options) == 0


@pytest.mark.parametrize("name", ["absent", "absent-*", "absent@3", "absent/a"])
def test_a_url_that_matches_nothing_is_named(store, name):
    store.put("a", content([1]))
    with pytest.raises(FileNotFoundError) as caught:
        tfr.read(f"{store.url}/{name}", **store.options)
    assert caught.value.path == f"{store.url}/{name}"


@pytest.mark.parametrize("source", ["", "a-*", "a@3"])
def test_a_missing_shard_is_named(store, source):
    for n in (0, 2):
        store.put(f"set/a-0000{n}-of-00003", content([n]))
    with pytest.raises(FileNotFoundError, match="a-00001-of-00003"):
        tfr.read(f"{store.url}/set/{source}", **store.options)


def test_a_tfds_folder_is_read_by_split(store):
    splits = [{"name": name, "shardLengths": ["1"]} for name in ("train", "test")]
    store.put("d/1.0.0/dataset_info.json", json.dumps({"name": "d", "splits": splits}).encode())
    for n, split in enumerate(splits):
        store.put(f"d/1.0.0/d-{split['name']}.tfrecord-00000-of-00001", content([n]))
    assert tfr.read(f"{store.url}/d", split="test", **store.options)["n"].tolist() == [1]


def test_a_damaged_file_is_reported_by_its_url(store):
    url = store.put("a", content(range(5))[:-1])
    with pytest.raises(tfr.CorruptRecordError) as caught:
        tfr.read(url, **store.options)
    assert (caught.value.path, caught.value.record) == (url, 4)


def test_a_file_seeks_and_survives_pickling(store):
    data = large(100)
    [file] = pickle.loads(pickle.dumps(resolve(store.put("a", data), **store.options)))
    with file.open() as raw:
        reader = io.BufferedReader(raw)
        for start in (9_000_000, 5, len(data) - 3, len(data), 2_097_150):
            reader.seek(start)
            assert reader.read(10) == data[start : start + 10]
    starts = [5_000_000, 7, 7, len(data) - 2, 100]
    assert file.read_ranges(starts, [9] * 5) == [data[start : start + 9] for start in starts]


def test_a_file_url_is_a_local_file(path):
    tfr.write(path.as_uri(), [{"n": 1}])
    assert path.read_bytes() == content([1])
    assert tfr.count(path.as_uri()) == 1


def test_chained_urls_reach_into_an_archive(memory):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as files:
        for n in range(2):
            files.writestr(f"set/{n}", content([n]))
    url = memory.put("all.zip", archive.getvalue())
    assert numbers(f"zip://set/*::{url}", memory) == numbers(f"zip://set::{url}", memory) == [0, 1]


def test_an_unknown_protocol_is_named():
    with pytest.raises(tfr.TFRecordError, match="nosuch"):
        tfr.read("nosuch://bucket/a")


def test_a_small_object_takes_two_requests(s3, bucket):
    url = bucket.put("a", large(50))
    s3.reset()
    assert tfr.count(url, **bucket.options) == 50
    assert [request.method for request in s3.requests] == ["HEAD", "GET"]


def test_a_folder_of_small_objects_takes_one_request_for_each(s3, bucket):
    for n in range(30):
        bucket.put(f"set/{n:02}", content([n]))
    s3.reset()
    assert numbers(f"{bucket.url}/set", bucket) == list(range(30))
    assert (len(s3.downloads()), len(s3.requests)) == (30, 33)


def test_a_large_object_is_streamed_in_few_requests(s3, bucket):
    url = bucket.put("a", large(400))
    assert numbers(url, bucket) == list(range(400))
    assert len(s3.downloads()) <= 6


def test_a_slow_connection_gives_way_to_several(s3, bucket):
    url = bucket.put("a", large(400))
    s3.fault = lambda request: request.range == "bytes=0-" and "slow"
    assert numbers(url, bucket) == list(range(400))
    assert 4 <= len(s3.downloads()) <= 7


def test_many_paused_readers_do_not_use_up_the_connections(bucket):
    url = bucket.put("a", large(200))
    readers = [tfr.read_records(url, **bucket.options) for _ in range(12)]
    assert len(set(map(next, readers))) == 1


def test_nearby_ranges_are_fetched_together(s3, bucket):
    data = large(70)
    [file] = resolve(bucket.put("a", data), **bucket.options)
    starts = [*range(0, 50_000, 1000), *range(6_000_000, 6_050_000, 1000)]
    assert file.read_ranges(starts, [100] * 100) == [data[start : start + 100] for start in starts]
    assert len(s3.downloads()) == 2


@pytest.mark.parametrize("size", [10, 100])
def test_a_reply_from_s3_that_is_cut_is_asked_for_again(s3, bucket, size):
    url, replies = bucket.put("a", large(size)), count()
    s3.fault = lambda request: request.range and next(replies) < 2 and "cut"
    assert numbers(url, bucket) == list(range(size))
    assert len(s3.downloads()) >= 3


@pytest.mark.parametrize("on_corrupt", ["raise", "skip"])
def test_a_store_that_fails_midway_is_neither_the_end_nor_damage(s3, bucket, on_corrupt):
    url = bucket.put("a", large(100))
    s3.fault = lambda request: request.range and ("cut" if request.range == "bytes=0-" else "refuse")
    with pytest.raises(PermissionError, match=url):
        tfr.count(url, on_corrupt=on_corrupt, **bucket.options)


@pytest.mark.parametrize("fault", ["cut", "slow"])
def test_an_object_replaced_midway_does_not_read_as_a_mix(s3, bucket, fault):
    [file] = resolve(bucket.put("a", large(300)), **bucket.options)
    s3.fault = lambda request: request.range == "bytes=0-" and fault
    with file.open() as raw:
        raw.read(10)
        bucket.put("a", large(300, seed=1))
        with pytest.raises(tfr.TFRecordError, match="changed"):
            raw.read()


def test_a_file_that_grew_after_it_was_found_is_not_read_short(store):
    files = resolve(store.put("a", content(range(5))), **store.options)
    store.put("a", content(range(9)))
    with pytest.raises(tfr.TFRecordError, match="changed"):
        tfr.count(files)


def test_a_range_of_a_file_that_shrank_names_the_change(store):
    [file] = resolve(store.put("a", content(range(9))), **store.options)
    store.put("a", content([1]))
    with pytest.raises(tfr.TFRecordError, match="changed"):
        file.read_ranges([100], [10])


def test_a_small_object_replaced_by_one_of_its_size_is_noticed(bucket):
    bucket.put("set/a", content([1]))
    files = resolve(f"{bucket.url}/set", **bucket.options)
    bucket.put("set/a", content([2]))
    with pytest.raises(tfr.TFRecordError, match="changed"):
        tfr.count(files)
