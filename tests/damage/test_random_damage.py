"""Seeded damage, against the records that it left untouched. TFRCODEC_DAMAGES=10000 gives the full run."""

import os
from random import Random

import pytest

from tests.core import wire
from tests.damage import harm

DAMAGES = int(os.environ.get("TFRCODEC_DAMAGES", 700))


def seeds(kind):
    return [Random(f"{kind} {number}") for number in range(-(-DAMAGES // len(harm.KINDS)))]


def reads_as_one_cut_record(content, loss):
    """The ambiguous records reach the file's end, and the damaged header before them claims all that."""
    length = int.from_bytes(content[loss.offset : loss.offset + 8], "little")
    return content.startswith(wire.header(length), loss.offset) and loss.offset + 12 + length >= len(content)


def assert_accounted_for(content, saved, report):
    assert report.records == len(saved)
    assert len(wire.framed(saved)) + sum(loss.size for loss in report.losses) == len(content)


@pytest.mark.parametrize("kind", harm.KINDS)
def test_repair_saves_exactly_the_untouched_records(path, kind):
    for number, rng in enumerate(seeds(kind)):
        originals = harm.payloads(rng, rng.randint(1, 60))
        damage = harm.damage(rng, len(wire.framed(originals)), kind)
        content, untouched = harm.apply(rng, originals, [damage])
        saved, report = harm.repaired(path, content)
        if "ambiguous" in harm.kinds(report):
            # These very bytes are also a file that was cut inside a payload of framed records.
            assert kind == "remove" and reads_as_one_cut_record(content, report.losses[-2]), number
            saved, report = harm.repaired(path, content, keep_ambiguous=True)
        assert saved == untouched, number
        assert_accounted_for(content, saved, report)


@pytest.mark.parametrize("kind", harm.KINDS)
def test_repair_takes_no_record_out_of_a_payload(path, kind):
    for number, rng in enumerate(seeds(kind)):
        originals = harm.nesting_payloads(rng, rng.randint(1, 30))
        whole = wire.framed(originals)
        start, end, new = harm.damage(rng, len(whole), kind)
        if kind == "remove" and harm.joins_two_records(whole, start, end):
            continue  # that leaves no trace, and TensorFlow reads on too
        content, untouched = harm.apply(rng, originals, [(start, end, new)])
        saved, report = harm.repaired(path, content)
        if kind == "remove" and saved != untouched:
            assert saved == untouched[: len(saved)], number
            assert report.losses[-1].kind == "ambiguous" and report.losses[-1].end == len(content), number
        else:
            assert saved == untouched, number
        assert_accounted_for(content, saved, report)


def test_several_damages_lose_no_record_in_silence(path):
    exact = 0
    for number in range(count := DAMAGES // 4):
        rng = Random(f"several {number}")
        originals = harm.payloads(rng, rng.randint(20, 200))
        size, damages = len(wire.framed(originals)), []
        for new in [harm.damage(rng, size) for _ in range(rng.randint(2, 5))]:
            if all(new[1] < old[0] or old[1] < new[0] for old in damages):
                damages.append(new)
        content, untouched = harm.apply(rng, originals, damages)
        saved, report = harm.repaired(path, content)
        assert_accounted_for(content, saved, report)
        assert set(saved) <= set(untouched), number
        assert saved == untouched or "ambiguous" in harm.kinds(report), number
        assert harm.repaired(path, content, keep_ambiguous=True)[0] == untouched, number
        exact += saved == untouched
    assert exact >= 0.97 * count
