import os
import tempfile
from itertools import count
from pathlib import Path

import pytest

import tfrcodec as tfr
from tests.remote.data import content, numbers


def rows(numbers):
    return [{"n": number} for number in numbers]


@pytest.mark.parametrize(("name", "compression"), [("a", None), ("new/a[1].gz", "gzip"), ("a.zlib", "zlib")])
def test_a_remote_file_has_the_bytes_of_a_local_one(writable, name, compression):
    url = f"{writable.url}/{name}"
    tfr.write(url, rows(range(5)), **writable.options)
    assert writable.snapshot() == {name: content(range(5), compression)}
    with tfr.Writer(url, append=True, **writable.options) as writer:
        writer.write({"n": 5})
    assert writable.snapshot() == {name: content(range(6), compression)}
    assert os.listdir(tempfile.gettempdir()) == []


@pytest.mark.parametrize(("old", "new"), [(3, 2), (2, 2), (None, 2), (2, None)])
def test_rewriting_shards_leaves_nothing_stale(writable, old, new):
    url = f"{writable.url}/a.gz"
    tfr.write(url, rows(range(6)), shards=old, **writable.options)
    tfr.write(url, iter(rows([7, 8])), shards=new, **writable.options)
    shards = {f"a-0000{n}-of-00002.gz": content([7 + n], "gzip") for n in range(2)}
    assert writable.snapshot() == (shards if new else {"a.gz": content([7, 8], "gzip")})
    assert os.listdir(tempfile.gettempdir()) == []


@pytest.mark.parametrize("shards", [None, 3])
def test_a_failed_producer_leaves_the_old_objects(writable, shards):
    def batches():
        yield {"n": range(200_000)}
        raise KeyboardInterrupt

    url = f"{writable.url}/a"
    tfr.write(url, rows(range(6)), shards=shards, **writable.options)
    before = writable.snapshot()
    with pytest.raises(KeyboardInterrupt):
        tfr.write_batches(url, batches(), shards=shards, count=210_000, **writable.options)
    assert writable.snapshot() == before
    assert os.listdir(tempfile.gettempdir()) == []


def test_a_single_object_is_one_upload(s3, bucket):
    s3.reset()
    tfr.write(f"{bucket.url}/a", rows([1]), **bucket.options)
    assert [request.method for request in s3.requests] == ["GET", "PUT"]


def test_an_upload_that_fails_at_a_later_part_leaves_the_old_object(s3, bucket):
    url = bucket.put("a", content([1]))
    s3.fault = lambda request: "partNumber=2" in request.query and "refuse"
    with pytest.raises(PermissionError, match=url):
        tfr.write(url, {"blob": [bytes(2**20)] * 101}, **bucket.options)
    assert bucket.snapshot() == {"a": content([1])}
    assert not bucket.client.list_multipart_uploads(Bucket=bucket.name).get("Uploads")


def test_flushed_records_outlast_a_failed_upload(s3, bucket):
    s3.fault = lambda request: request.method == "PUT" and "refuse"
    with pytest.raises(PermissionError) as caught, tfr.Writer(f"{bucket.url}/a", **bucket.options) as writer:
        writer.write({"n": 1})
        writer.flush()
    [kept] = Path(tempfile.gettempdir()).iterdir()
    assert str(kept) in caught.value.__notes__[0]
    assert (kept.read_bytes(), bucket.snapshot()) == (content([1]), {})


@pytest.mark.filterwarnings("ignore:The write is done")
@pytest.mark.parametrize("recovers", [True, False])
def test_shards_are_old_or_new_or_refused_whichever_request_fails(s3, bucket, recovers):
    for step in range(30):
        s3.reset()
        url, changes = f"{bucket.url}/{step}/a", count()
        for n in range(2):
            bucket.put(f"{step}/a-0000{n}-of-00002", content([n]))
        before = bucket.snapshot()

        def fault(request, step=step, changes=changes):
            if request.method in ("PUT", "DELETE"):
                number = next(changes)
                return (number == step if recovers else number >= step) and "refuse"

        s3.fault = fault
        try:
            tfr.write(url, rows([7, 8]), shards=2, **bucket.options)
            failed = False
        except PermissionError:
            failed = True
        was_reached = next(changes) > step
        s3.reset()
        if failed and recovers:
            assert bucket.snapshot() == before
        try:
            assert numbers(f"{url}-*", bucket) == ([0, 1] if failed else [7, 8])
        except tfr.TFRecordError as error:
            assert failed and not recovers and ".a.swap" in str(error)
        if not was_reached:
            break
    assert 8 < step < 29


def test_writing_needs_no_right_to_list(s3, bucket):
    s3.fault = lambda request: request.method != "PUT" and "refuse"
    tfr.write(f"{bucket.url}/a", rows([1]), **bucket.options)
    s3.reset()
    assert bucket.snapshot() == {"a": content([1])}
