import sys
from contextlib import contextmanager

import pytest

import tfrcodec.spark

LOOPBACK = "127.0.0.1"
LIGHT_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="session")
def start_spark(program, tmp_path_factory):
    """Gives a context manager for a session on loopback, whose JVM ends with it."""
    program("java")
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    @contextmanager
    def start(master):
        folder = tmp_path_factory.mktemp("spark")
        settings = {
            "spark.driver.host": LOOPBACK,
            "spark.driver.bindAddress": LOOPBACK,
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.master.rest.enabled": "false",
            "spark.log.level": "OFF",
            "spark.driver.extraJavaOptions": LIGHT_JVM,
            "spark.executor.extraJavaOptions": LIGHT_JVM,
            "spark.executor.memory": "512m",
            "spark.local.dir": str(folder),
            "spark.sql.warehouse.dir": str(folder / "warehouse"),
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.session.timeZone": "UTC",
        }
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SPARK_LOCAL_IP", LOOPBACK)
            patch.setenv("SPARK_LOCAL_HOSTNAME", LOOPBACK)
            patch.setenv("PYSPARK_PYTHON", sys.executable)
            session = SparkSession.builder.master(master).config(map=settings).getOrCreate()
            jvm = SparkContext._gateway
            try:
                tfrcodec.spark.register(session)
                yield session
            finally:
                session.stop()
                jvm.shutdown()
                jvm.proc.stdin.close()  # the JVM exits when this pipe closes
                jvm.proc.wait()
                SparkContext._gateway = SparkContext._jvm = None

    return start
