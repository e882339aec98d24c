"""The fuzzer's checks, on its seeds and a fixed sample of mutations. No atheris is needed."""

from random import Random

import pytest

from fuzz import cases, checks
from tests.core import wire


def test_the_seeds_hold():
    for seed in cases.seeds():
        checks.check(seed)


@pytest.mark.parametrize("number", range(4))
def test_mutations_hold(number):
    rng, seeds = Random(number), list(cases.seeds())

    def splice(data, _):
        at = rng.randint(0, len(data))
        return data[:at] + rng.randbytes(rng.randrange(3)) + data[at + rng.randrange(3) :]

    for data in rng.choices(seeds, k=100):
        for _ in range(4):
            checks.check(data := cases.mutated(data, rng.getrandbits(32), splice))


def test_a_wrong_value_would_be_noticed(monkeypatch):
    monkeypatch.setattr(checks, "read_examples", lambda _: [checks.decode_example(other)])
    payload, other = (wire.example({"a": wire.ints(number)}) for number in (1, 2))
    with pytest.raises(AssertionError, match="row at 0"):
        checks.check_rows([payload], None)


FINDINGS = {"a map entry with an unknown field in place of its key": "0a080a06220012021200"}


@pytest.mark.parametrize("finding", FINDINGS)
def test_a_finding_stays_fixed(finding):
    for target in range(8):
        for plan in range(8):
            checks.check(cases.pack(cases.Case(target, plan, [bytes.fromhex(FINDINGS[finding])])))
