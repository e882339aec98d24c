"""Every record is read once wherever the cuts fall, and damage is never passed over. No JVM."""

import random
from itertools import pairwise

import fsspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfrcodec as tfr
from tests import oracle
from tfrcodec.framing.checksum import record_header
from tfrcodec.spark import boundaries
from tfrcodec.spark.folders import Listed, list_files
from tfrcodec.spark.options import Options
from tfrcodec.spark.splits import Split, plan, read_split, read_task

MIB = 2**20


@pytest.fixture
def framed(tmp_path):
    """The bytes of a file of these payloads."""
    return lambda *payloads: oracle.write(tmp_path / ".inner", payloads)


def listed(source):
    return list_files(Options.parse({"path": source}))


def splits_at(source, *cuts):
    (one,) = listed(source)
    return [Split(one, *edge, one.file.stamp()) for edge in pairwise([0, *cuts, one.file.size])]


def read_splits(splits, look_ahead=boundaries.LOOK_AHEAD):
    return [
        payload for split in splits for block in read_split(split, look_ahead) for payload in block.payloads()
    ]


def read_tasks(tasks):
    runs = (blocks for task in tasks for _, blocks in read_task(task))
    return [payload for blocks in runs for block in blocks for payload in block.payloads()]


def awkward_payloads(framed):
    inner = framed(b"one", b"", b"three")
    return [
        *[b"plain %d" % index for index in range(8)],
        inner,
        b"",
        b"before" + inner + b"after",
        framed(inner, framed(inner)),
        inner[:-3],
        inner[:14],  # a header whose payload would run on into the next record
        record_header(10**9),
        record_header(15),  # it would end just where the record after the next begins
        b"abc",
        bytes(40),
        inner,
    ]


# With 200 most cuts are found by searching; with the default, by walking from the start.
@pytest.mark.parametrize("look_ahead", [200, boundaries.LOOK_AHEAD])
def test_one_cut_at_every_byte_gives_each_record_once(path, framed, look_ahead):
    payloads = awkward_payloads(framed)
    size = len(oracle.write(path, payloads))

    for cut in range(1, size):
        assert read_splits(splits_at(path, cut), look_ahead) == payloads, cut


@pytest.mark.parametrize("split_size", [1, 7, 16, 50, 333])
def test_splits_smaller_than_records_give_each_record_once(path, framed, split_size):
    payloads = awkward_payloads(framed)
    oracle.write(path, payloads)

    assert read_splits(plan(listed(path), split_size), 200) == payloads


@given(data=st.data())
def test_a_look_ahead_that_is_too_short_is_an_error_and_never_a_wrong_result(path, framed, data):
    leaves = st.binary(max_size=20)
    nested = st.recursive(leaves, lambda inner: st.lists(inner, max_size=5).map(lambda some: framed(*some)))
    payloads = [b"", *data.draw(st.lists(nested, min_size=1, max_size=8))]
    size = len(oracle.write(path, payloads))
    cuts = sorted(data.draw(st.sets(st.integers(1, size - 1), max_size=5)))

    try:
        assert read_splits(splits_at(path, *cuts), 20) == payloads
    except tfr.CorruptRecordError as error:
        assert max(map(len, payloads)) > 20
        assert "wholeFiles=true" in str(error)


def test_megabytes_of_framed_records_in_a_payload_far_into_a_file(path, framed):
    filler = [random.Random(1).randbytes(100_000)] * 200
    payloads = [*filler, framed(*[b"inner %d" % index for index in range(300_000)]), *filler]
    oracle.write(path, payloads)

    assert read_tasks(plan(listed(path), 3 * MIB)) == payloads


def test_a_file_of_packed_shards_may_have_records_past_the_look_ahead(path, framed):
    payloads = [framed(*[b"shard %d" % shard] * (100 + shard)) for shard in range(6)]
    oracle.write(path, payloads)

    assert read_splits(plan(listed(path), 500), 100) == payloads


@pytest.mark.parametrize("look_ahead", [40, boundaries.LOOK_AHEAD])
def test_a_changed_byte_is_an_error_at_its_record_wherever_the_cut_is(path, look_ahead):
    whole = oracle.write(path, [b"r%d" % index for index in range(8)])

    for damaged in range(18, len(whole), 5):
        path.write_bytes(whole[:damaged] + bytes([whole[damaged] ^ 1]) + whole[damaged + 1 :])
        for cut in range(1, len(whole), 2):
            with pytest.raises(tfr.CorruptRecordError, match=path.name) as caught:
                read_splits(splits_at(path, cut), look_ahead)
            assert caught.value.offset == damaged // 18 * 18


def test_a_cut_file_and_a_wiped_split_are_errors(path):
    whole = oracle.write(path, [b"r%03d" % index for index in range(100)])

    for content in (whole[:-1], whole[:-15], whole[:500] + bytes(500) + whole[1000:], whole + bytes(700)):
        path.write_bytes(content)
        with pytest.raises(tfr.CorruptRecordError):
            read_splits(plan(listed(path), 500), 100)


def test_a_search_through_endless_damage_gives_up(path, monkeypatch):
    whole = bytearray(oracle.write(path, [b"r%03d" % index for index in range(1000)]))
    whole[33::60] = bytes(len(whole[33::60]))
    path.write_bytes(whole)
    monkeypatch.setattr(boundaries, "_MOST_WORK", 1000)

    with pytest.raises(tfr.CorruptRecordError, match="records here are damaged"):
        read_splits(splits_at(path, 500)[1:], 100)


def test_a_file_that_changed_since_the_plan_is_refused(path):
    oracle.write(path, [b"old"] * 100)
    tasks = plan(listed(path), 500)
    oracle.write(path, [b"newer"] * 100)

    with pytest.raises(tfr.TFRecordError, match="changed since"):
        read_tasks(tasks)


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
@pytest.mark.parametrize("name", ["data.gz", "data.tfrecord"])
def test_a_compressed_file_goes_whole_whatever_its_name(tmp_path, name, compression):
    payloads = [random.Random(index).randbytes(100) for index in range(50)]
    oracle.write(tmp_path / name, payloads, compression)
    tasks = plan(listed(tmp_path / name), 500)

    assert read_tasks(tasks[:1]) == read_tasks(tasks) == payloads
    assert len(tasks) == 1 or name == "data.tfrecord"


def test_a_remote_file_splits_too(tmp_path, path, framed):
    payloads = awkward_payloads(framed)
    url = f"memory://{tmp_path.name}/data.tfrecord"
    with fsspec.open(url, "wb") as file:
        file.write(oracle.write(path, payloads))
    tasks = plan(listed(url), 100)

    assert len(tasks) > 5
    assert read_splits(tasks, 200) == payloads


def test_small_files_are_packed_in_order_and_shared_among_the_cores(tmp_path):
    for index in range(100):
        oracle.write(tmp_path / f"{index:03}.tfrecord", [b"%d" % index] * (index % 3))
    tasks = plan(listed(tmp_path), cores=4)

    assert [len(task) for task in tasks] == pytest.approx([25] * 4, abs=1)
    assert read_tasks(tasks) == [b"%d" % index for index in range(100) for _ in range(index % 3)]


class Sized:
    base_name = "big.tfrecord"

    def __init__(self, size):
        self.size = size

    def stamp(self):
        return ""


@pytest.mark.parametrize(
    ("size", "options", "tasks"),
    [
        (10 * MIB, {"cores": 64}, 1),
        (160 * MIB, {"cores": 64}, 10),
        (160 * MIB, {"cores": 2}, 2),
        (2**40, {"cores": 2}, 4096),
        (2**40, {"whole_files": True}, 1),
    ],
)
def test_the_number_of_tasks_follows_the_size_and_the_cores(size, options, tasks):
    assert len(plan([Listed(Sized(size), ())], **options)) == tasks


def test_a_split_size_that_would_swamp_the_driver_is_refused():
    with pytest.raises(ValueError, match="Raise splitSize"):
        plan([Listed(Sized(2**40), ())], 128)
