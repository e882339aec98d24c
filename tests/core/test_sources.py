import gzip
import io
import os
import threading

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
        (folder / name).parent.mkdir(exist_ok=True)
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
