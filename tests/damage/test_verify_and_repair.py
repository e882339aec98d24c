"""The two functions and the two commands."""

import json
import os
from random import Random

import pytest

import tfrcodec as tfr
from tests import oracle
from tests.core import model, wire
from tfrcodec.cli import main

PAYLOADS = [wire.example(record) for record in wire.numbered(range(10))]
WHOLE = wire.framed(PAYLOADS)
SIZE = len(WHOLE) // 10
FLIPPED = WHOLE[: 3 * SIZE + 14] + b"?" + WHOLE[3 * SIZE + 15 :]

FINDINGS = {
    "flipped": (FLIPPED, 9, 3 * SIZE, SIZE),
    "zeros": (WHOLE[: SIZE + 20] + bytes(2 * SIZE) + WHOLE[3 * SIZE + 20 :], 7, SIZE, 3 * SIZE),
    "junk": (WHOLE[:SIZE] + b"inserted" + WHOLE[SIZE:], 10, SIZE, 8),
    "cut": (WHOLE[:-5], 9, 9 * SIZE, SIZE - 5),
    "too large": (WHOLE + wire.header(2**62), 10, 10 * SIZE, 12),
    "wrong format": (b"a,b\n1,2\n3,4\n5,6\n", 0, 0, 16),
}


@pytest.fixture
def run(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as exited:
            main(list(map(str, arguments)))
        return exited.value.code or 0, *capsys.readouterr()

    return run


@pytest.mark.parametrize("compression", wire.COMPRESSIONS)
@pytest.mark.parametrize("count", [0, 10])
def test_a_sound_file_has_no_findings(path, run, compression, count):
    path.write_bytes(wire.framed(PAYLOADS[:count], compression))
    assert tfr.verify(path, decode=True) == tfr.DamageReport(1, count, [])
    assert run("verify", path) == (0, f"{count} intact records in 1 file, no damage\n", "")


@pytest.mark.parametrize("kind", FINDINGS)
def test_a_finding_has_its_file_range_and_likely_cause(path, run, kind):
    content, records, offset, size = FINDINGS[kind]
    path.write_bytes(content)
    code, out, _ = run("verify", path, "--json")
    report = json.loads(out)
    assert (code, report["ok"], report["records"]) == (1, False, records)
    [loss] = report["losses"]
    assert (loss["path"], loss["offset"], loss["size"], loss["kind"]) == (str(path), offset, size, kind)
    assert f"{path}, record {offset // SIZE} (byte {offset}): {loss['cause']}" in run("verify", path)[1]


def test_a_known_format_is_named(path):
    path.write_bytes(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n")
    [loss] = tfr.verify(path).losses
    assert loss.kind == "wrong format" and "LFS pointer" in loss.cause


def test_a_missing_shard_is_listed_and_the_others_are_still_checked(tmp_path, run):
    (tmp_path / "train-00000-of-00003").write_bytes(WHOLE)
    (tmp_path / "train-00002-of-00003").write_bytes(FLIPPED)
    for source in (tmp_path, tmp_path / "train@3", tmp_path / "train-*"):
        report = tfr.verify(source)
        assert report.records == 19
        assert [(os.path.basename(loss.path), loss.kind) for loss in report.losses] == [
            ("train-00001-of-00003", "missing shard"),
            ("train-00002-of-00003", "flipped"),
        ]
        assert run("verify", source)[:2] == (1, f"{report}\n")


def test_payloads_are_decoded_only_on_request(path):
    path.write_bytes(wire.framed([*PAYLOADS[:2], b"\xff\xff", b"\xff", PAYLOADS[2], b"\x0a\x05"]))
    assert tfr.verify(path).ok
    found = [loss[1:5] for loss in tfr.verify(path, decode=True).losses]
    assert found == [(2, 2 * SIZE, 35, "payload"), (5, 3 * SIZE + 35, 18, "payload")]


def test_the_findings_do_not_depend_on_the_number_of_threads(tmp_path):
    filler = wire.framed([Random(0).randbytes(300_000)])
    for number, (content, *_) in enumerate(FINDINGS.values()):
        (tmp_path / f"part{number}").write_bytes(filler + content)
    assert tfr.verify(tmp_path, workers=1) == tfr.verify(tmp_path, workers=4)
    assert len(tfr.verify(tmp_path).losses) == len(FINDINGS)


@pytest.mark.parametrize(("name", "compression"), [("saved.tfrecord", None), ("saved.gz", "gzip")])
def test_the_saved_file_is_what_tensorflow_writes_for_those_records(path, run, name, compression):
    path.write_bytes(FLIPPED)
    code, out, _ = run("repair", path, saved := path.with_name(name))
    assert code == 0 and f"record 3 (byte {3 * SIZE})" in out
    assert saved.read_bytes() == oracle.write(path.with_name("tf"), PAYLOADS[:3] + PAYLOADS[4:], compression)
    assert path.read_bytes() == FLIPPED


def test_repair_never_replaces_its_source(path, run):
    path.write_bytes(FLIPPED)
    os.link(path, link := path.with_name("link"))
    with path.open("rb") as opened:
        for source, destination in [(path, path), (path, link), (path.parent, path), (opened, path)]:
            with pytest.raises(tfr.TFRecordError, match="own source"):
                tfr.repair(source, destination)
    assert run("repair", path, path, "--force")[0] == 2
    assert path.read_bytes() == FLIPPED and model.names(path.parent) == [path.name, "link"]


def test_an_existing_output_needs_force(path, run):
    path.write_bytes(FLIPPED)
    (saved := path.with_name("saved")).write_bytes(b"precious")
    assert run("repair", path, saved)[0] == 2 and saved.read_bytes() == b"precious"
    assert run("repair", path, saved, "--force")[0] == 0 and tfr.count(saved) == 9


def test_saving_nothing_is_no_success(path, run):
    path.write_bytes(FINDINGS["wrong format"][0])
    assert run("repair", path, path.with_name("saved"))[0] == 1


def test_a_file_name_cannot_steer_the_terminal(tmp_path, run):
    (tmp_path / "a\x1b[2Jb").write_bytes(FLIPPED)
    assert "\x1b" not in run("verify", tmp_path)[1]


def test_remote_files_are_checked_and_repaired(tmp_path):
    import fsspec

    folder = f"memory://{tmp_path.name}"
    for name, content in [("a", FLIPPED), ("b", wire.framed(PAYLOADS, "gzip")[:-1])]:
        with fsspec.open(f"{folder}/in/{name}", "wb") as file:
            file.write(content)
    report = tfr.repair(f"{folder}/in", f"{folder}/saved", storage_options={})
    assert report == tfr.verify(f"{folder}/in") and len(report.losses) == 2
    assert list(tfr.read_records(f"{folder}/saved")) == PAYLOADS[:3] + PAYLOADS[4:] + PAYLOADS


def test_real_files_verify_and_their_look_alikes_do_not(samples):
    for facts in json.loads((samples / "records.json").read_text()):
        report = tfr.verify(samples / "records" / facts["name"])
        assert (report.ok, report.records) == (facts["records"] is not None, facts["records"] or 0), facts


@pytest.mark.parametrize("nested", [False, True])
def test_one_large_file_is_judged_alike_on_any_number_of_threads(path, nested):
    rng = Random(0)
    payloads = [WHOLE * 30 if nested else rng.randbytes(rng.randrange(18_000)) for _ in range(1400)]
    whole = wire.framed(payloads)
    path.write_bytes(whole)
    assert [tfr.verify(path, workers=n) for n in (1, 2, 3)] == [tfr.DamageReport(1, 1400, [])] * 3
    for at in (5, len(whole) // 2 - 1, len(whole) // 2, len(whole) // 2 + 20_000, len(whole) - 1):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        report = tfr.verify(path, workers=2)
        assert report == tfr.verify(path, workers=1) and (report.records, len(report.losses)) == (1399, 1)


def test_repair_refuses_an_open_file_that_is_its_source(path):
    path.write_bytes(FLIPPED)
    with path.open("ab") as file, pytest.raises(tfr.TFRecordError, match="its own source"):
        tfr.repair(path, file)
    assert path.read_bytes() == FLIPPED
