import gzip
import io
import json
import os
import random
import threading
import zlib

import pytest

import tfrcodec as tfr
from tests.core import model, wire, workloads

every_compression = pytest.mark.parametrize("compression", wire.COMPRESSIONS)


def content(numbers, compression=None):
    return wire.framed(map(wire.example, wire.numbered(numbers)), compression)


def numbers(source):
    return tfr.read(source)["n"].tolist()


def fill(folder, *names):
    """Give each file one record that holds its position among the names."""
    for number, name in reversed(list(enumerate(names))):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content([number]))


class Trickle(io.RawIOBase):
    """A stream that cannot seek, and gives few bytes at a time."""

    def __init__(self, data, step):
        self.data, self.step = io.BytesIO(data), step

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.data.readinto(memoryview(buffer)[: self.step])


@every_compression
@pytest.mark.parametrize(
    "name", ["a", "a.gz", "a.zlib", "a.deflate", "a.zz", "a.tfr", "é [1].json", "_a", "a@2"]
)
def test_a_named_file_is_read_by_its_content(tmp_path, compression, name):
    (tmp_path / name).write_bytes(content([1, 2], compression))
    assert numbers(tmp_path / name) == numbers(str(tmp_path / name)) == [1, 2]


@pytest.mark.parametrize(("size", "start"), [(35_615, "1f8b"), (559_903, "1f8b0800"), (40_056, "789c")])
def test_a_plain_file_that_starts_like_a_compressed_one_is_plain(path, size, start):
    path.write_bytes(wire.framed([bytes(size)]))
    assert path.read_bytes().hex().startswith(start)
    assert list(tfr.read_records(path)) == [bytes(size)]


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_joined_compressed_files_are_read_to_the_end(path, compression):
    path.write_bytes(b"".join(content(part, compression) for part in ([0, 1], [], [2, 3, 4], [])))
    assert numbers(path) == [0, 1, 2, 3, 4]


def test_gzip_members_may_end_inside_a_record(path):
    plain = content(range(50))
    path.write_bytes(b"".join(gzip.compress(plain[at : at + 7]) for at in range(0, len(plain), 7)))
    assert numbers(path) == list(range(50))


def test_globs_and_folders_give_files_in_sorted_order(tmp_path):
    fill(tmp_path, "a-0.tfrecord", "a-1.tfrecord", "a-2.tfrecord", "b.tfrecord")
    assert numbers(tmp_path) == numbers(str(tmp_path)) == numbers(tmp_path / "*") == [0, 1, 2, 3]
    assert numbers(f"{tmp_path}/a-?.tfrecord") == [0, 1, 2]
    assert numbers(f"{tmp_path}/a-[02].tfrecord") == [0, 2]


def test_a_glob_may_span_folders(tmp_path):
    fill(tmp_path, "x/a.tfrecord", "y/a.tfrecord")
    assert numbers(tmp_path / "*" / "*.tfrecord") == numbers(tmp_path / "**" / "*.tfrecord") == [0, 1]


def test_a_folder_with_glob_characters_in_its_name_is_a_folder(tmp_path):
    fill(tmp_path, "run [1]/a-00000-of-00002", "run [1]/a-00001-of-00002")
    assert numbers(tmp_path / "run [1]") == numbers(tmp_path / "run [1]" / "a@2") == [0, 1]


def test_a_list_mixes_any_sources(tmp_path):
    fill(tmp_path, "a", "b/x", "c-0", "d-00000-of-00001")
    sources = [tmp_path / "a", str(tmp_path / "b"), tmp_path / "c-*", tmp_path / "d@1"]
    assert numbers([*sources, io.BytesIO(content([4], "gzip"))]) == [0, 1, 2, 3, 4]


def test_side_files_in_a_folder_are_passed_over(tmp_path):
    fill(tmp_path, "part-0", "part-1", "_temporary/part-2")
    for name in ["_SUCCESS", ".part-0.crc", "part-0.crc", "part-0.idx", "part-0.tfindex", "info.json"]:
        (tmp_path / name).write_text("not a record file")
    with tfr.Writer(tmp_path / "part-3") as unfinished:
        unfinished.write({"n": 3})
        unfinished.flush()
        assert numbers(tmp_path) == numbers(tmp_path / "*") == [0, 1]


@pytest.mark.parametrize("name", ["absent.tfrecord", "absent-*", "absent@3", "absent/file", ""])
def test_a_source_that_matches_nothing_is_an_error(tmp_path, name):
    with pytest.raises(FileNotFoundError) as caught:
        tfr.read(tmp_path / name)
    assert isinstance(caught.value, tfr.TFRecordError)
    assert str(tmp_path) in str(caught.value)


def test_one_absent_file_in_a_list_is_an_error(tmp_path):
    fill(tmp_path, "a")
    with pytest.raises(FileNotFoundError, match="absent"):
        tfr.read([tmp_path / "a", tmp_path / "absent"])


@pytest.mark.parametrize("source", [[], None, 1.5, io.StringIO("text"), ""], ids=type)
def test_what_is_no_source_is_refused(source):
    with pytest.raises((TypeError, ValueError)):
        tfr.read(source)


@pytest.mark.parametrize("suffix", ["", ".tfrecord", ".tfrecord.gz"])
def test_a_count_after_an_at_sign_stands_for_every_shard(tmp_path, suffix):
    fill(tmp_path, *(f"a-0000{index}-of-00003{suffix}" for index in range(3)), "ab-00000-of-00001")
    assert numbers(tmp_path / f"a@3{suffix}") == [0, 1, 2]


@pytest.mark.parametrize("source", ["", "a-*", "a@3", "*-of-00003"])
@pytest.mark.parametrize("lost", [0, 1, 2])
def test_a_shard_that_should_have_matched_is_missed_by_name(tmp_path, source, lost):
    fill(tmp_path, *(f"a-0000{index}-of-00003" for index in range(3) if index != lost))
    with pytest.raises(tfr.TFRecordError, match=f"a-0000{lost}-of-00003"):
        tfr.read(tmp_path / source)


def test_some_shards_may_be_chosen_on_purpose(tmp_path):
    names = [f"a-0000{index}-of-00003" for index in range(2)]
    fill(tmp_path, *names)
    assert numbers(tmp_path / names[1]) == [1]
    assert numbers(tmp_path / "a-0000[01]-*") == numbers([tmp_path / name for name in names]) == [0, 1]


@every_compression
def test_a_file_object_is_read_from_its_position_and_left_open(path, compression):
    path.write_bytes(b"skip" + content([1, 2], compression))
    with path.open("rb") as file:
        file.seek(4)
        assert numbers(file) == [1, 2]
        assert not file.closed


@every_compression
@pytest.mark.parametrize("step", [1, 13])
def test_a_stream_that_trickles_is_read_once_by_every_reader(compression, step):
    def stream():
        return Trickle(content(range(20), compression), step)

    assert numbers(stream()) == next(tfr.read_batches(stream()))["n"].tolist() == list(range(20))
    model.assert_rows(tfr.read_examples(stream()), wire.numbered(range(20)))
    assert tfr.count(stream()) == 20
    assert tfr.infer_schema(stream()) == {"n": tfr.Fixed("int64")}


@every_compression
def test_batches_from_a_pipe_lose_nothing_to_inference(compression):
    records = workloads.examples("megabytes uniform")
    reading, writing = os.pipe()

    def feed():
        with open(writing, "wb") as pipe:
            pipe.write(wire.framed(map(wire.example, records), compression))

    threading.Thread(target=feed, daemon=True).start()
    with open(reading, "rb") as pipe:
        blobs = [blob for batch in tfr.read_batches(pipe) for blob in batch["blob"].tolist()]
    model.assert_same(blobs, [record["blob"][1][0] for record in records])


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_named_pipe_is_opened_only_once(path):
    os.mkfifo(path)
    threading.Thread(target=path.write_bytes, args=[content([1, 2])], daemon=True).start()
    assert [batch["n"].tolist() for batch in tfr.read_batches(path)] == [[1, 2]]


@pytest.mark.parametrize("read", [tfr.read_batches, tfr.read_examples, tfr.read_records])
def test_an_iterator_starts_before_an_endless_stream_is_consumed(read):
    chunk = wire.framed([wire.example({"blob": wire.strings(bytes(1000))})]) * 1000

    class Endless(Trickle):
        chunks = 0

        def readinto(self, buffer):
            if self.data.tell() == len(chunk):
                self.data.seek(0)
                self.chunks += 1
                assert self.chunks < 200, "200 MB were read before the first result"
            return super().readinto(buffer)

    assert next(read(Endless(chunk, len(chunk))))


@pytest.mark.parametrize("name", ["a", "a.tfrecord.gz"])
def test_the_name_that_shards_were_written_under_reads_them(tmp_path, name):
    tfr.write(tmp_path / name, {"n": range(5)}, shards=3)
    assert numbers(tmp_path / name) == list(range(5))


@pytest.mark.parametrize("source", ["", "a*"])
@pytest.mark.parametrize("stale", ["a", "a-00000-of-00001"])
def test_files_of_two_writes_under_one_name_are_not_mixed(tmp_path, source, stale):
    fill(tmp_path, "a-00000-of-00002", "a-00001-of-00002", stale)
    with pytest.raises(tfr.TFRecordError, match="a@"):
        tfr.read(tmp_path / source)
    assert numbers(tmp_path / "a@2") == [0, 1]


def test_shards_may_count_from_one_with_fewer_digits(tmp_path):
    fill(tmp_path, "a-001-of-003", "a-002-of-003", "a-003-of-003")
    assert numbers(tmp_path) == [0, 1, 2]
    (tmp_path / "a-002-of-003").unlink()
    with pytest.raises(FileNotFoundError, match="a-002-of-003"):
        tfr.read(tmp_path)


def test_a_recursive_pattern_stays_out_of_hidden_folders_unless_it_names_them(tmp_path):
    fill(tmp_path, "_runs/a", "_runs/_temporary/b")
    assert numbers(tmp_path / "_runs" / "**") == numbers(tmp_path / "_r*" / "*") == [0]
    assert numbers(tmp_path / "_runs" / "_t*" / "*") == [1]


def test_a_folder_of_folders_is_not_merged_unasked(tmp_path):
    fill(tmp_path, "test/a", "train/a")
    with pytest.raises(FileNotFoundError, match="test, train"):
        tfr.read(tmp_path)
    assert numbers(tmp_path / "t*") == [0, 1]


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_broken_link_in_a_folder_is_no_silent_gap(tmp_path):
    fill(tmp_path, "a")
    (tmp_path / "b").symlink_to(tmp_path / "gone")
    with pytest.raises(FileNotFoundError):
        tfr.read(tmp_path)


def test_a_tilde_is_the_home_folder_and_a_near_miss_is_offered(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    tfr.write("~/train.tfrecords", [{"n": 1}])
    assert numbers("~/train.tfrecords") == numbers(tmp_path) == [1]
    with pytest.raises(FileNotFoundError, match=r"mean 'train\.tfrecords'"):
        tfr.read("~/train.tfrecord")


def tfds_folder(folder, splits, **info):
    """Each split has two shards. The records count up through the splits."""
    folder.mkdir(parents=True)
    fill(folder, *(f"d-{split}.tfrecord-0000{n}-of-00002" for split in splits for n in range(2)))
    info |= {"name": "d", "splits": [{"name": split, "shardLengths": ["1", "1"]} for split in splits]}
    (folder / "dataset_info.json").write_text(json.dumps(info))
    return folder


def test_a_tfds_folder_with_several_splits_needs_one_named(tmp_path):
    folder = tfds_folder(tmp_path / "d", ["train", "train_extra"])
    assert tfr.read(folder, split="train_extra")["n"].tolist() == [2, 3]
    for split in (None, "trian"):
        with pytest.raises(tfr.TFRecordError, match="'train', 'train_extra'"):
            tfr.read(folder, split=split)
    (folder / "d-train.tfrecord-00001-of-00002").unlink()
    with pytest.raises(FileNotFoundError, match="00001-of-00002"):
        tfr.read(folder, split="train")


@pytest.mark.parametrize("config", ["", "only"])
def test_a_tfds_name_stands_for_its_newest_version(tmp_path, config):
    tfds_folder(tmp_path / config / "1.9.0", ["old", "train"])
    tfds_folder(tmp_path / config / "1.10.0", ["train"])
    assert numbers(tmp_path) == [0, 1]


def test_a_tfds_folder_in_another_format_is_refused_by_its_name(tmp_path):
    with pytest.raises(tfr.TFRecordError, match="stored as array_record"):
        tfr.read(tfds_folder(tmp_path / "d", ["train"], fileFormat="array_record"))


def test_a_split_is_never_ignored(tmp_path):
    fill(tmp_path, "a")
    with pytest.raises(tfr.TFRecordError, match="TFDS"):
        tfr.read(tmp_path, split="train")


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
@pytest.mark.parametrize("stream", [io.BytesIO, lambda data: Trickle(data, 5000)], ids=["seekable", "pipe"])
def test_every_record_before_damage_to_the_compression_is_given(compression, stream):
    payloads = [random.Random(n).randbytes(500).hex().encode() for n in range(3000)]
    deflater = zlib.compressobj(wbits={"gzip": 31, "zlib": 15}[compression])
    # Three set bits start a deflate block of a type that does not exist.
    data = deflater.compress(wire.framed(payloads)) + deflater.flush(zlib.Z_SYNC_FLUSH) + b"\x07" * 50
    found = []
    with pytest.raises(tfr.CorruptRecordError, match=f"{compression} stream is damaged"):
        found.extend(tfr.read_records(stream(data)))
    assert found == payloads


@pytest.mark.parametrize("first_size", [*range(32_755, 32_772), *range(16_380, 16_390)])
def test_a_member_may_end_anywhere_near_the_end_of_a_read(first_size):
    def member(data, size):
        """The file name in its header pads it."""
        packed = gzip.compress(data)
        return packed[:3] + b"\x08" + packed[4:10] + b"x" * (size - len(packed) - 1) + b"\0" + packed[10:]

    assert numbers(io.BytesIO(member(content([1]), first_size) + member(content([2]), 200))) == [1, 2]


@pytest.mark.skipif(os.name != "posix", reason="needs non-blocking pipes")
@pytest.mark.parametrize("buffering", [0, -1])
@pytest.mark.parametrize(
    "sent", [b"", content([1, 2]), content([1, 2], "gzip")], ids=["none", "plain", "gzip"]
)
def test_a_pause_in_a_non_blocking_pipe_is_not_its_end(sent, buffering):
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    with open(reading, "rb", buffering) as source, open(writing, "wb", 0) as sink:
        sink.write(sent)
        with pytest.raises(BlockingIOError, match="set_blocking"):
            tfr.count(source)
