import os
import tempfile
import uuid

import pytest

from tests.remote.servers import S3, Web, running


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    """No real credentials, no look-up of any, no proxy, and a temporary folder of the test's own."""
    for name in list(os.environ):
        if name.upper().startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("temporary")))


@pytest.fixture(scope="session")
def s3_server():
    s3 = S3()
    with running(s3.server):
        yield s3


class Bucket:
    """A new bucket, filled and inspected through boto3."""

    def __init__(self, s3):
        import boto3

        self.name = f"bucket-{uuid.uuid4().hex[:8]}"
        self.url, self.options = f"s3://{self.name}", {"storage_options": s3.options}
        self.client = boto3.Session(s3.options["key"], s3.options["secret"]).client(
            "s3", endpoint_url=s3.options["endpoint_url"]
        )
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)
        return f"{self.url}/{key}"

    def snapshot(self):
        keys = [item["Key"] for item in self.client.list_objects_v2(Bucket=self.name).get("Contents", [])]
        return {key: self.client.get_object(Bucket=self.name, Key=key)["Body"].read() for key in keys}


@pytest.fixture
def s3(s3_server):
    s3_server.reset()
    return s3_server


@pytest.fixture
def bucket(s3, isolated):
    bucket = Bucket(s3)
    # Should a command lose its options, it still reaches only this server.
    os.environ["AWS_ENDPOINT_URL"] = s3.options["endpoint_url"]
    yield bucket
    del os.environ["AWS_ENDPOINT_URL"]
    s3.reset()
    for item in bucket.client.list_objects_v2(Bucket=bucket.name).get("Contents", []):
        bucket.client.delete_object(Bucket=bucket.name, Key=item["Key"])


class Site:
    def __init__(self, server):
        self.server, self.url, self.options = server, server.url, {}

    def put(self, name, content):
        (self.server.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.server.folder / name).write_bytes(content)
        return f"{self.url}/{name}"


@pytest.fixture
def web(tmp_path_factory):
    with running(Web(tmp_path_factory.mktemp("site"))) as server:
        yield server


@pytest.fixture
def site(web):
    return Site(web)


class Memory:
    """A file system with folders and renames, as SFTP and HDFS are."""

    def __init__(self):
        import fsspec

        self.fs, self.root = fsspec.filesystem("memory"), f"/{uuid.uuid4().hex}"
        self.url, self.options = f"memory:/{self.root}", {}
        self.fs.mkdir(self.root)

    def put(self, name, content):
        self.fs.pipe_file(f"{self.root}/{name}", content)
        return f"{self.url}/{name}"

    def snapshot(self):
        return {path[len(self.root) + 1 :]: self.fs.cat_file(path) for path in self.fs.find(self.root)}


@pytest.fixture
def memory():
    memory = Memory()
    yield memory
    memory.fs.rm(memory.root, recursive=True)


@pytest.fixture(params=["bucket", "site", "memory"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["bucket", "memory"])
def writable(request):
    return request.getfixturevalue(request.param)
