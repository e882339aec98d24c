"""`verify` beside TensorFlow's raw record scans, `repair` beside `verify`, and how both scale."""

import os
import random
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.data import Data
from benchmarks.harness import OURS, TENSORFLOW, Bench, Contender, Job
from benchmarks.suites.records import PEER, tf_count
from benchmarks.tables import Race, Table, number, speed_table
from benchmarks.workloads import CORE

DATASET, TENSORFLOWS_BEST = "TFRecordDataset", "TensorFlow"
VERIFY, REPAIR, COPY = "verify", "repair", "synced copy"
VERIFY_NOTE = (
    "`verify` beside the faster of TensorFlow's two raw scans, `tf.compat.v1.io.tf_record_iterator` and a "
    "batched `TFRecordDataset`. All check every checksum."
)
REPAIR_NOTE = (
    "A file with three flipped bits, a zeroed sector, inserted junk and a cut tail. `repair` also writes its "
    "output and syncs it to disk; the synced copy of the same bytes, with no checks, shows what that costs."
)
GROWTH_NOTE = (
    "Each job at one size and at four times that size. Linear work takes four times as long, and "
    "quadratic work sixteen times."
)


def verify(paths: list[str]) -> Job:
    import tfrcodec as tfr

    return Job(partial(tfr.verify, paths), lambda: tfr.verify(paths).records)


def tf_scan(data: Data, way: str) -> Job:
    if way == PEER:
        return tf_count(data)
    import tensorflow as tf

    records = tf.data.TFRecordDataset(data.paths, (data.compression or "").upper(), buffer_size=2**23)
    batches = records.batch(1024).map(tf.size).prefetch(2)

    def run() -> int:
        return sum(map(int, batches))

    return Job(run, run)


def repair(path: Path) -> Job:
    import tfrcodec as tfr

    def run() -> int:
        return tfr.repair(path, saved).records

    saved = path.with_suffix(".saved")
    return Job(run, run, partial(saved.unlink, missing_ok=True))


def synced_copy(path: Path) -> Job:
    def run() -> None:
        shutil.copyfile(path, copy)
        with copy.open("rb+") as file:
            os.fsync(file.fileno())

    copy = path.with_suffix(".copy")
    return Job(run, verify([str(path)]).values, partial(copy.unlink, missing_ok=True))


def lightly_damaged(data: Data, path: Path) -> Path:
    content = bytearray(Path(data.paths[0]).read_bytes())
    eighth = len(content) // 8
    for at in (eighth, 3 * eighth, 7 * eighth):
        content[at] ^= 1
    content[5 * eighth : 5 * eighth + 512] = bytes(512)
    content[6 * eighth : 6 * eighth] = b"inserted junk"
    path.write_bytes(content[:-3])
    return path


def repairing(content: Callable[[int], bytes], path: Path, size: int) -> Job:
    path.write_bytes(content(size))
    job = repair(path)
    return Job(job.run, lambda: None, job.before)


def noise(size: int) -> bytes:
    return random.Random(0).randbytes(size)


def dense_damage(size: int) -> bytes:
    from tfrcodec.framing.block import frame_payloads

    record = frame_payloads([noise(84)]).framed().tobytes()
    return (record + record[:50] + record[51:]) * (size // 200)


def reading(rows: Callable[[int], list[dict]], reader: str, path: Path, size: int) -> Job:
    import tfrcodec as tfr

    with tfr.Writer(path) as writer:
        for row in rows(size):
            writer.write_record(tfr.encode_example(row))
    return Job(lambda: sum(1 for _ in getattr(tfr, reader)(path)), lambda: None)


def tiny_records(path: Path, size: int) -> Job:
    import numpy as np

    import tfrcodec as tfr

    tfr.write(path, {"n": np.arange(size)})
    return Job(partial(tfr.read, path), lambda: None)


def one_record(size: int) -> list[dict]:
    return [{"blob": bytes(size)}]


def many_features(size: int) -> list[dict]:
    return [{f"f{number}": number for number in range(size)}] * 10


def new_keys(size: int) -> list[dict]:
    return [{f"key {number}": number} for number in range(size)]


# What is done, the unit of its size, and the smaller size at scale 1.
GROWTH = {
    "`repair`, all noise": (partial(repairing, noise), "bytes", 25_000_000),
    "`repair`, all zeros": (partial(repairing, bytes), "bytes", 25_000_000),
    "`repair`, every other record damaged": (partial(repairing, dense_damage), "bytes", 200_000),
    "`read`, tiny records": (tiny_records, "records", 500_000),
    "`read`, one huge record": (partial(reading, one_record, "read"), "bytes", 50_000_000),
    "`read`, wide records": (partial(reading, many_features, "read"), "features", 2_500),
    "`read_examples`, a new key in each": (partial(reading, new_keys, "read_examples"), "records", 5_000),
}


def growth_table(bench: Bench) -> Table:
    races: list[Race] = []
    rows, worst = [], 0.0
    for label, (prepare, unit, size) in GROWTH.items():
        size = max(200, round(size * bench.scale))
        contenders = [
            Contender(f"{times}x", partial(prepare, bench.scratch / f"growth{times}", times * size), "growth")
            for times in (1, 4)
        ]
        races.append(race := bench.race(label, size, contenders))
        small, large = (median(runs.wall) for runs in race.runs.values())
        worst = max(worst, large / small)
        rows.append([label, f"{size:,} {unit}", *map(number, [small * 1e3, large * 1e3, large / small])])
    header = ["job", "size", "ms", "ms at 4 times the size", "growth"]
    result = f"the steepest grows {number(worst)} times"
    return Table("Growth with size", GROWTH_NOTE, header, rows, "growth under 6", result, worst < 6, races)


def tables(bench: Bench) -> Iterator[Table]:
    scans, repairs = [], []
    for data in bench.workloads([*CORE, "tabular-gzip"]):
        ways = [{"way": PEER}, {"way": DATASET}]
        peer = Contender(TENSORFLOWS_BEST, partial(tf_scan, data), TENSORFLOW, ways)
        scans.append(
            bench.race(data.name, data.records, [Contender(OURS, partial(verify, data.paths)), peer])
        )
        if not data.compression:
            path = lightly_damaged(data, bench.scratch / "damaged.tfrecord")
            jobs = {REPAIR: partial(repair, path), VERIFY: partial(verify, [str(path)])}
            jobs[COPY] = partial(synced_copy, path)
            contenders = [Contender(name, job) for name, job in jobs.items()]
            repairs.append(bench.race(data.name, data.records, contenders))
    yield speed_table("Verifying", VERIFY_NOTE, scans, ours=OURS, peer=TENSORFLOWS_BEST, worst=2)
    yield speed_table("Repairing", REPAIR_NOTE, repairs, ours=REPAIR, peer=VERIFY, also=[COPY], worst=0.5)
    if not bench.file and not bench.chosen:
        yield growth_table(bench)
