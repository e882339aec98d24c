"""`tfrcodec index`, and opening with what it saves, on a disk and behind a URL."""

import json
import multiprocessing
import pickle
import re
import subprocess
import sys

import pytest

import tfrcodec as tfr
from tests.core import wire
from tests.dataset import data
from tests.remote.conftest import bucket, isolated, memory, s3, s3_server, site, store, web  # noqa: F401
from tfrcodec import cli
from tfrcodec.dataset import parts

# ruff: noqa: F811


def index(*arguments):
    with pytest.raises(SystemExit) as exit:
        cli.main(["index", *map(str, arguments)])
    return exit.value.code or 0


def blobs(sizes):
    rows = ({"n": wire.floats(n), "blob": wire.strings(bytes(size))} for n, size in enumerate(sizes))
    return list(map(wire.example, rows))


def index_text(payloads):
    lines, offset = [], 0
    for payload in payloads:
        lines.append(f"{offset} {len(payload) + 16}\n")
        offset += len(payload) + 16
    return "".join(lines).encode()


def test_the_index_is_what_the_tfrecord_package_writes(tmp_path, capsys):
    path = data.write(tmp_path / "train-0", range(100))
    data.write(tmp_path / "train-1", [])
    assert index(tmp_path / "train-*", "--json") == 0

    assert [entry["records"] for entry in json.loads(capsys.readouterr().out)["indexes"]] == [100, 0]
    assert (tmp_path / "train-0.tfindex").read_bytes() == index_text(map(data.payload, range(100)))
    assert (tmp_path / "train-1.tfindex").read_bytes() == b""
    assert len(tfr.Dataset(tmp_path / "train-*")) == len(tfr.Dataset(tmp_path)) == 100
    code = "import sys; from tfrecord.tools.tfrecord2idx import create_index; create_index(*sys.argv[1:])"
    peer = subprocess.run([sys.executable, "-c", code, path, tmp_path / "peer"], capture_output=True)
    if b"No module named" in peer.stderr:
        pytest.skip("the tfrecord package is not installed")
    assert (tmp_path / "peer").read_text() == (tmp_path / "train-0.tfindex").read_text()


def test_the_index_of_records_with_the_sizes_in_dalis_own_index_is_that_index(samples, path, tmp_path):
    expected = (samples / "records" / "dali_train.idx").read_bytes()
    path.write_bytes(wire.framed(bytes(int(size) - 16) for size in expected.split()[1::2]))
    assert index(path, "-o", tmp_path / "train.idx") == 0
    assert (tmp_path / "train.idx").read_bytes() == expected


def test_a_compressed_or_damaged_file_gets_no_index(tmp_path, capsys):
    assert index(data.write(tmp_path / "a", range(9), "gzip")) == 1
    assert "compressed" in capsys.readouterr().err
    (tmp_path / "b").write_bytes(data.write(tmp_path / "b", range(9)).read_bytes()[:-1])
    assert index(tmp_path / "b") == 1
    assert "cut" in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_an_index_replaces_another_only_by_force_and_never_the_data(tmp_path):
    path, other = data.write(tmp_path / "a", range(9)), data.write(tmp_path / "b", range(9))
    assert [index(path), index(path), index(path, "--force")] == [0, 2, 0]
    assert index(path, "-o", path, "--force") == index(path, other, "-o", tmp_path / "both") == 2
    assert len(tfr.Dataset(path)) == 9


@pytest.mark.parametrize("as_saved", [bytes, lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")])
def test_large_records_open_from_their_index_with_no_scan(path, monkeypatch, as_saved):
    payloads = blobs(range(60_000, 60_020))
    path.write_bytes(wire.framed(payloads))
    state = tfr.Dataset(path).batches(4).state_dict()
    path.with_name(path.name + ".tfindex").write_bytes(as_saved(index_text(payloads)))
    monkeypatch.setattr(parts, "file_blocks", None)

    ds = tfr.Dataset(path)
    assert ds[[19, 4]]["n"].tolist() == [19, 4]
    assert ds.batches(4).state_dict() == state


SIZES = [60_000 + 100 * number for number in range(20)]
STALE = {
    "fewer records": index_text(blobs(SIZES[:-1])),
    "more records": index_text(blobs([*SIZES, 5])),
    "the same total size": index_text(blobs(SIZES[::-1])),
    "empty": b"",
    "not an index": b"\xff\x00 <html>",
    "one column": b"0\n5\n",
    "too large a number": b"0 %d\n" % 10**30,
    "two sizes swapped": index_text(blobs([*SIZES[:2], SIZES[3], SIZES[2], *SIZES[4:]])),
}


@pytest.mark.parametrize("stale", STALE)
def test_a_stale_index_is_not_trusted(path, stale):
    path.write_bytes(wire.framed(blobs(SIZES)))
    path.with_name(path.name + ".tfindex").write_bytes(STALE[stale])
    with pytest.warns(UserWarning, match="does not match its file"):
        ds = tfr.Dataset(path)
    assert [len(row["blob"]) for row in ds] == SIZES


@pytest.mark.parametrize("stale", list(STALE)[:-1])
def test_a_stale_index_behind_a_url_is_not_trusted(memory, stale):
    memory.put("data.tfindex", STALE[stale])
    with pytest.warns(UserWarning, match="does not match its file"):
        ds = tfr.Dataset(memory.put("data", wire.framed(blobs(SIZES))))
    assert [len(row["blob"]) for row in ds] == SIZES


def test_an_index_that_is_older_than_its_object_is_not_trusted(memory):
    memory.put("data.tfindex", STALE["two sizes swapped"])
    with pytest.warns(UserWarning, match="is older than its file"):
        ds = tfr.Dataset(memory.put("data", wire.framed(blobs(SIZES))))
    assert [len(row["blob"]) for row in ds] == SIZES


def test_a_stale_index_that_passes_the_spot_checks_gives_an_error_and_no_wrong_record(memory):
    url = memory.put("data", wire.framed(blobs(SIZES)))
    memory.put("data.tfindex", STALE["two sizes swapped"])
    ds = tfr.Dataset(url, {"n": tfr.Fixed("float32")})
    assert ds[4]["n"] == 4
    for number in (2, 3):
        with pytest.raises(tfr.CorruptRecordError, match="stale index"):
            ds[number]


def test_urls_work_with_and_without_an_index_and_compressed(store, tmp_path):
    parts = {
        "a": (range(40), None),
        "b": (range(40, 70), None),
        "c": (range(70, 100), "gzip"),
        "d": ([], None),
    }
    urls = [store.put(name, data.write(tmp_path / name, *part).read_bytes()) for name, part in parts.items()]
    store.put("a.tfindex", index_text(map(data.payload, range(40))))
    ds, local = tfr.Dataset(urls, **store.options), tfr.Dataset(tmp_path)

    data.check_row(ds[-1], 99)
    data.check_columns(ds[[45, 3, 99, 3]], [45, 3, 99, 3])
    remote, expected = ds.batches(16, shuffle=True, seed=1), local.batches(16, shuffle=True, seed=1)
    next(expected)
    remote.load_state_dict(expected.state_dict())
    assert data.numbers(remote) == data.numbers(expected)


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("numbers", [range(1, 51), range(20)])
def test_an_object_that_is_replaced_is_an_error(bucket, path, indexed, numbers):
    url = bucket.put("data", data.write_even(path, range(50)).read_bytes())
    if indexed:
        assert index(path) == 0
        bucket.put("data.tfindex", path.with_name(path.name + ".tfindex").read_bytes())
    ds = tfr.Dataset(url, **bucket.options)
    bucket.put("data", data.write_even(path, numbers).read_bytes())
    for wanted in (30, slice(None)):
        with pytest.raises(tfr.TFRecordError, match="changed"):
            ds[wanted]


def test_with_an_index_opening_downloads_little_and_a_batch_is_one_request(bucket, s3):
    content = wire.framed(blobs([1000] * 1000))
    url = bucket.put("data", content)
    assert index(url, *(f"--storage-option={key}={value}" for key, value in s3.options.items())) == 0
    s3.reset()

    ds = tfr.Dataset(url, **bucket.options)
    ranges = [re.findall(r"\d+", request.range) for request in s3.downloads()]
    assert len(s3.requests) < 15
    assert sum(int(end) - int(start) for start, end in ranges) < len(content) / 10

    s3.reset()
    assert ds[100:400:3]["n"].tolist() == list(range(100, 400, 3))
    assert len(s3.downloads()) == 1


def check_in_child(ds):
    data.check_columns(ds[[7, 1]], [7, 1])


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_a_worker_process_opens_its_own_connection_and_no_credential_shows(bucket, s3, path, method):
    ds = tfr.Dataset(bucket.put("data", data.write(path, range(9)).read_bytes()), **bucket.options)
    child = multiprocessing.get_context(method).Process(target=check_in_child, args=[ds], daemon=True)
    child.start()
    child.join()
    assert child.exitcode == 0
    check_in_child(pickle.loads(pickle.dumps(ds)))

    batches = ds.batches(2)
    shown = f"{ds!r} {batches!r} {batches.state_dict()}"
    assert s3.options["key"] not in shown
    assert s3.options["secret"] not in shown
