"""The benchmark harness works from end to end, at a size where its times mean nothing."""

import json
from functools import partial

import pytest

from benchmarks import publish, suites
from benchmarks.harness import Bench, Contender, DisagreementError, Job


def test_suites_run_agree_with_tensorflow_and_publish(tmp_path):
    (tmp_path / "benchmarks").mkdir()
    (tmp_path / "docs").mkdir()

    with Bench(tmp_path / "cache", scale=0.002, repeats=1, chosen=["tabular", "sparse"]) as bench:
        for name in ("read", "write"):
            publish.publish(tmp_path, name, list(suites.run(name, bench)), scale=0.002, repeats=1)

    results = json.loads((tmp_path / "benchmarks" / "results.json").read_text())
    assert list(results) == ["read", "write"]
    for result in results.values():
        assert list(result["tables"][0]["speedups"]) == ["tabular", "sparse"]
    page = (tmp_path / "docs" / "benchmarks.md").read_text("utf-8")
    assert "## Reading batches" in page
    assert "## Writing columns" in page
    assert "<svg" in (tmp_path / "docs" / "benchmarks.svg").read_text("utf-8")


def test_contenders_that_give_different_values_are_not_timed(tmp_path):
    contenders = [Contender(name, partial(Job, list, partial(str, name))) for name in ("one", "other")]

    with Bench(tmp_path) as bench, pytest.raises(DisagreementError, match="one and other"):
        bench.race("names", 1, contenders)
