import multiprocessing
import os
import pickle

import pytest

import tfrcodec as tfr
from tests.core import wire
from tests.remote.data import content, large
from tests.remote.test_remote_commands import run


@pytest.mark.parametrize("compression", wire.COMPRESSIONS)
def test_a_dataset_gives_any_record_of_remote_files(store, compression):
    for part in range(2):
        store.put(f"set/{part}", content(range(20 * part, 20 * part + 20), compression))
    dataset = pickle.loads(pickle.dumps(tfr.Dataset(f"{store.url}/set/*", **store.options)))
    assert (len(dataset), dataset[25]["n"], dataset[[39, 0, 39]]["n"].tolist()) == (40, 25, [39, 0, 39])
    shuffled = [n for batch in dataset.batches(7, shuffle=True, seed=1) for n in batch["n"].tolist()]
    assert sorted(shuffled) == list(range(40)) != shuffled


def downloaded(s3, key):
    ranges = [request.range[6:].split("-") for request in s3.downloads() if request.path.endswith(key)]
    return [int(last) - int(first) + 1 for first, last in ranges]


def test_with_a_saved_index_only_the_chosen_records_are_downloaded(s3, bucket, capsys):
    url = bucket.put("data", large(5000, 4000))
    run(capsys, bucket, "index", url)
    s3.reset()
    dataset = tfr.Dataset(url, {"n": tfr.Fixed("float32")}, **bucket.options)
    assert len(dataset) == 5000
    assert sum(downloaded(s3, "/data")) < 2_000_000
    s3.reset()
    chosen = [*range(100, 120, 2), *range(4000, 4020, 2)]
    assert dataset[chosen]["n"].tolist() == chosen
    assert len(downloaded(s3, "/data")) == 2
    assert sum(downloaded(s3, "/data")) < 200_000
    assert len(s3.requests) <= 3


def test_a_replaced_object_is_never_read_by_its_old_index(bucket, capsys):
    url = bucket.put("data", large(20))
    run(capsys, bucket, "index", url)
    dataset = tfr.Dataset(url, **bucket.options)
    bucket.put("data", large(20, seed=1))
    with pytest.raises(tfr.TFRecordError, match="changed"):
        dataset[3]


def test_an_index_that_is_older_than_its_file_on_a_web_server_is_ignored(site, web):
    records = [content([number]) for number in range(9)]
    size = len(records[0])
    site.put("data.tfindex", "".join(f"{number * size} {size}\n" for number in range(9)).encode())
    os.utime(web.folder / "data.tfindex", (1e9, 1e9))
    with pytest.warns(UserWarning, match="is older than its file"):
        assert tfr.Dataset(site.put("data", b"".join(records)))[8]["n"] == 8


def send_record(dataset, index, pipe):
    pipe.send(int(dataset[index]["n"]))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("kind", ["bucket", "site"])
def test_a_forked_worker_makes_its_own_connection(request, kind):
    store = request.getfixturevalue(kind)
    dataset = tfr.Dataset(store.put("a", content(range(9))), **store.options)
    assert dataset[1]["n"] == 1
    ours, theirs = multiprocessing.Pipe()
    worker = multiprocessing.get_context("fork").Process(
        target=send_record, args=[dataset, 5, theirs], daemon=True
    )
    worker.start()
    theirs.close()
    assert ours.recv() == 5
    worker.join()
    assert dataset[2]["n"] == 2
