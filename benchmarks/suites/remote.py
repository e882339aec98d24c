"""Streaming from an S3 server on loopback, beside a bare download of the same bytes."""

import logging
import os
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.data import Data
from benchmarks.harness import OURS, Bench, Contender, Job
from benchmarks.tables import Table, speed_table

PEER, BUCKET = "bare download", "bench"
NOTE = """`read_batches` on `s3://` URLs, which verifies and decodes, beside fetching the same objects and
throwing the bytes away: with s3fs or with boto3, whichever is faster. The server is moto, on loopback and on
the same cores. It has no latency, so this measures the client's cost and not a network."""


def options(endpoint: str) -> dict[str, str]:
    os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.devnull, "no_proxy": "*"}
    return {"key": "dummy", "secret": "dummy", "endpoint_url": endpoint}


def client(endpoint: str) -> Any:
    import boto3

    key, secret, _ = options(endpoint).values()
    return boto3.Session(key, secret, region_name="us-east-1").client("s3", endpoint_url=endpoint)


def serve() -> str:
    """Start the server, which ends with this process, and return its address."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    client(endpoint).create_bucket(Bucket=BUCKET)
    return endpoint


def upload(data: Data, endpoint: str) -> Data:
    """Return the workload with its keys for paths."""
    s3, keys = client(endpoint), [f"{data.name}/{Path(path).name}" for path in data.paths]
    for path, key in zip(data.paths, keys):
        s3.upload_file(path, BUCKET, key)
    return replace(data, paths=keys)


def stream(data: Data, endpoint: str) -> Job:
    import tfrcodec as tfr
    from benchmarks.contenders import ours

    urls = [f"s3://{BUCKET}/{key}" for key in data.paths]
    schema, remote = ours.schema(data.features), {"storage_options": options(endpoint)}
    return Job(
        lambda: deque(tfr.read_batches(urls, schema, batch_size=data.batch_size, **remote), 0),
        lambda: tfr.count(urls, **remote),
    )


def download(data: Data, endpoint: str, library: str) -> Job:
    import io

    import s3fs

    import tfrcodec as tfr

    boto, files = client(endpoint), s3fs.S3FileSystem(**options(endpoint))

    def pieces(key: str) -> Iterator[bytes]:
        if library == "s3fs":
            return iter([files.cat_file(f"{BUCKET}/{key}")])
        return boto.get_object(Bucket=BUCKET, Key=key)["Body"].iter_chunks(2**20)

    return Job(
        lambda: [deque(pieces(key), 0) for key in data.paths],
        lambda: tfr.count([io.BytesIO(b"".join(pieces(key))) for key in data.paths]),
    )


def tables(bench: Bench) -> Iterator[Table]:
    races, endpoint = [], None
    for local in bench.workloads(["cifar", "embed", "jpeg"]):
        endpoint = endpoint or bench.call("s3", serve)
        data = bench.call("s3", upload, local, endpoint)
        ours = Contender(OURS, partial(stream, data, endpoint))
        peer = Contender(
            PEER, partial(download, data, endpoint), settings=[{"library": "s3fs"}, {"library": "boto3"}]
        )
        races.append(bench.race(data.name, data.records, [ours, peer]))
    yield speed_table("Streaming from S3", NOTE, races, ours=OURS, peer=PEER, worst=0.7)
