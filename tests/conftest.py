import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The same examples on every run, and no limit on time, so that a busy machine cannot fail a test.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

pytest.register_assert_rewrite("tests.core.model")


@pytest.fixture(scope="session")
def samples():
    """The folder of real files that other projects wrote."""
    folder = os.environ.get("TFRCODEC_SAMPLES")
    if not folder:
        pytest.skip("set TFRCODEC_SAMPLES to the folder of sample files")
    return Path(folder)


@pytest.fixture
def path(tmp_path):
    """A name for a record file in an empty folder."""
    return tmp_path / "data.tfrecord"


@pytest.fixture(scope="session")
def program():
    """Find a program, such as java. Without it a test is skipped, or fails under TFRCODEC_REQUIRE_ALL."""

    def find(name):
        if found := shutil.which(name):
            return found
        give_up = pytest.fail if os.environ.get("TFRCODEC_REQUIRE_ALL") else pytest.skip
        give_up(f"{name} is not installed")

    return find
