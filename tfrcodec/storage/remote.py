"""Files behind URLs, through fsspec. No error or name from here holds a credential."""

from __future__ import annotations

import os
import posixpath
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from itertools import pairwise
from typing import Any, TypeVar

from tfrcodec.errors import MissingExtraError, TFRecordError
from tfrcodec.extras import require
from tfrcodec.storage.credentials import scrubbed, without_credentials
from tfrcodec.storage.files import Entry, File, Folder, Store, changed_error
from tfrcodec.storage.local import LOCAL
from tfrcodec.storage.locations import StorageOptions
from tfrcodec.storage.names import hidden_name
from tfrcodec.storage.pending import HiddenFile, Pending
from tfrcodec.storage.ranges import ChunkReader, read_joined
from tfrcodec.storage.replies import ATTEMPTS, pause_or_raise
from tfrcodec.threads import Pool, map_ahead

Result = TypeVar("Result")

REQUESTS_AT_ONCE = 16
WHOLE_FILE_BYTES = 8 << 20  # up to here a file is one request
_FIRST_CHUNK, _CHUNK, _CHUNKS_AHEAD = 2 << 20, 8 << 20, 8

_OBJECT_STORES = {"s3", "gs", "abfs"}  # an upload appears whole, and a rename is a copy
_VERSION_KEYS = ("ETag", "etag", "generation")
_TIME_KEYS = ("mtime", "LastModified", "last_modified", "modify", "created")
_PACKAGES = {"gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs", "abfs": "adlfs", "abfss": "adlfs"}


def locate_url(url: str, storage_options: StorageOptions) -> tuple[Store, str]:
    fsspec = require("fsspec", "remote")
    if not isinstance(storage_options, Mapping | None):
        raise TypeError(f"storage_options must be a dict, not {type(storage_options).__name__}")
    store: RemoteStore
    if url.startswith("file://"):
        return LOCAL, fsspec.url_to_fs(url)[1]
    if url.startswith(("http://", "https://")):
        from tfrcodec.storage.web import WebStore

        store = WebStore(url, storage_options or {})
    elif url.startswith(("s3://", "s3a://")):
        from tfrcodec.storage.s3 import S3Store

        store = S3Store(url, storage_options or {})
    else:
        store = RemoteStore(url, storage_options or {})
    return store, store.path


class RemoteStore(Store):
    """One fsspec file system. A path's URL is `head + path + tail`."""

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self._url, self._options = url, dict(options)
        self._connections: dict[int, Any] = {}
        self.head, self.path, self.tail = self._take_apart(url)

    def _take_apart(self, url: str) -> tuple[str, str, str]:
        self._connections[os.getpid()], path = self._connect()
        start = url.find(path, url.index("://") + 2) if path.strip("/") else -1
        if start < 0:  # the file system rewrote it
            protocol, _, rest = url.partition("://")
            return f"{protocol}://", path, "".join(rest.partition("::")[1:])
        return url[:start], path, url[start + len(path) :].lstrip("/")

    def _connect(self) -> tuple[Any, str]:
        name = without_credentials(self._url)
        try:
            return require("fsspec", "remote").url_to_fs(self._url, **self._options)
        except ImportError as error:
            package = _PACKAGES.get(self._url.partition(":")[0])
            fix = f"pip install {package}" if package else 'pip install "tfrcodec[remote]" for S3 and HTTP'
            raise MissingExtraError(f"{error} ({fix})", name) from error
        except Exception as error:
            raise TFRecordError(
                f"this URL cannot be opened ({scrubbed(error, self._url, self._options)})", name
            ) from None

    @property
    def fs(self) -> Any:
        """This process's connection. A parent's is kept but never used, since they share its sockets."""
        if os.getpid() not in self._connections:
            self._connections[os.getpid()] = self._connect()[0]
        return self._connections[os.getpid()]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_connections": {}}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RemoteStore) and (self.head, self.tail) == (other.head, other.tail)

    def __hash__(self) -> int:
        return hash(self.head)

    def __repr__(self) -> str:
        return f"Store({self.describe('')!r})"

    @property
    def is_object_store(self) -> bool:
        protocol = self.fs.protocol
        return not _OBJECT_STORES.isdisjoint([protocol] if isinstance(protocol, str) else protocol)

    def split(self, path: str) -> tuple[str, str]:
        return posixpath.split(path)

    def join(self, folder: str, name: str) -> str:
        return posixpath.join(folder, name)

    def address(self, path: str) -> str:
        return self.head + path + self.tail

    def describe(self, path: str) -> str:
        return without_credentials(self.address(path))

    @contextmanager
    def errors(self, path: str) -> Iterator[None]:
        """Turn any failure into an `OSError` that names `path`, and drop the original with its secrets."""
        try:
            yield
        except TFRecordError:
            raise
        except Exception as error:
            kinds = (FileNotFoundError, PermissionError, ConnectionError, TimeoutError)
            kind = next((kind for kind in kinds if isinstance(error, kind)), OSError)
            is_denied = kind is PermissionError or "Credentials" in type(error).__name__
            fix = ". Check the credentials and storage_options." if is_denied else ""
            raise kind(f"{self.describe(path)}: {scrubbed(error, self._url, self._options)}{fix}") from None

    def retry(self, path: str, request: Callable[[], Result]) -> Result:
        with self.errors(path):
            for attempt in range(ATTEMPTS - 1):
                try:
                    return request()
                except Exception as error:
                    pause_or_raise(error, attempt)
            return request()

    def _entry(self, path: str, info: dict[str, Any]) -> Entry:
        if info["type"] == "directory":
            return Folder()
        version, changed = (
            next((str(info[key]) for key in keys if info.get(key)), "")
            for keys in (_VERSION_KEYS, _TIME_KEYS)
        )
        return RemoteFile(self, path, info["size"], version, changed)

    def find(self, path: str) -> Entry | None:
        with self.errors(path), suppress(FileNotFoundError):
            self.fs.invalidate_cache()
            return self._entry(path, self.fs.info(path))
        return None

    def entries(self, folder: str, prefix: str = "") -> dict[str, Entry]:
        listing = []
        with self.errors(folder), suppress(FileNotFoundError, NotADirectoryError):
            self.fs.invalidate_cache()
            if prefix and folder and self.is_object_store:
                found = self.fs.find(folder, prefix=prefix, detail=True).values()
                listing = [info for info in found if self.split(info["name"])[0] == folder]
            else:
                listing = self.fs.ls(folder, detail=True)
        paths = {info["name"].rstrip("/"): info for info in listing}
        named = ((self.split(path)[1], info) for path, info in paths.items() if path != folder.rstrip("/"))
        return {
            name: self._entry(self.join(folder, name), info)
            for name, info in named
            if name.startswith(prefix)
        }

    def glob(self, pattern: str) -> dict[str, Entry]:
        with self.errors(pattern), suppress(FileNotFoundError):
            self.fs.invalidate_cache()
            found = self.fs.glob(pattern, detail=True)
            # Consoles make an empty object, named with a final slash, for each new folder.
            return {path: self._entry(path, info) for path, info in found.items() if not path.endswith("/")}
        return {}

    def fetch(self, file: RemoteFile, start: int, stop: int) -> bytes:
        """Return exactly these bytes of the file as it was found."""

        def request() -> bytes:
            # One byte past the end shows a file that has grown.
            with file.blaming_change():
                data = self.fs.cat_file(file.location, start=start, end=stop + (stop == file.size))
                if len(data) != stop - start:
                    raise ConnectionError(f"the reply had {len(data)} bytes in place of {stop - start}")
            return data

        return self.retry(file.location, request)

    def chunks(self, file: RemoteFile, start: int) -> Generator[bytes, None, None]:
        """Yield the bytes from `start` on. The first request is small, and the rest run ahead."""
        assert file.size is not None
        edges = [start, file.size] if start < file.size else []
        if file.size - start > WHOLE_FILE_BYTES:
            edges[1:1] = range(start + _FIRST_CHUNK, file.size, _CHUNK)
        yield from map_ahead(lambda edge: self.fetch(file, *edge), pairwise(edges), _CHUNKS_AHEAD)
        if len(edges) > 2:  # else a file replaced between two requests could read as a mix
            file.check_unchanged()

    def create(self, path: str, like: File | None = None) -> Pending:
        if self.tail.startswith("::"):
            raise TFRecordError("a file inside another file cannot be written", self.describe(path))
        return _Upload(self, path)

    def upload(self, local: str, path: str) -> None:
        with self.errors(path):
            if not self.is_object_store:
                self.fs.makedirs(self.split(path)[0], exist_ok=True)
            self.fs.put_file(local, path)

    def rename(self, moves: Sequence[tuple[str, str]]) -> None:
        def move(paths: tuple[str, str]) -> None:
            with self.errors(paths[1]):
                if self.is_object_store or "memory" in self.fs.protocol:  # their `mv` takes names as patterns
                    self.fs.cp_file(*paths)
                    self.fs.rm_file(paths[0])
                else:
                    self.fs.mv(*paths)

        self._each(move, moves)

    def remove(self, paths: Sequence[str]) -> None:
        def remove(path: str) -> None:
            with self.errors(path), suppress(FileNotFoundError):
                self.fs.rm_file(path)

        self._each(remove, paths)

    def _each(self, request: Callable[[Any], None], items: Sequence[Any]) -> None:
        """Run the requests side by side. None is still running when this returns or raises."""
        pool = Pool(REQUESTS_AT_ONCE if self.is_object_store else 1)
        try:
            for future in [pool.submit(request, item) for item in items]:
                future.result()
        finally:
            pool.stop()


class RemoteFile(File):
    """`version` is the store's own tag for the content, or empty; `changed` is a time, or empty."""

    store: RemoteStore
    _content: bytes | None = None

    def __init__(self, store: RemoteStore, path: str, size: int | None, version: str, changed: str) -> None:
        self.store, self.location, self.size = store, path, size
        self.version, self.changed = version.removeprefix("W/").strip('"'), changed
        self.name, self.url = store.describe(path), store.address(path)

    def _open(self) -> ChunkReader:
        return ChunkReader(self._chunks, self.size)

    def _chunks(self, start: int) -> Generator[bytes, None, None]:
        if self._content is None:
            yield from self.store.chunks(self, start)
        else:
            yield self._content[start:]

    def preloaded(self) -> File:
        if self.size is None or self.size > WHOLE_FILE_BYTES:
            return self
        loaded = copy(self)
        loaded._content = b"".join(self._chunks(0))
        return loaded

    def read_ranges(self, starts: Iterable[int], sizes: Iterable[int]) -> list[bytes]:
        def fetch(span: tuple[int, int]) -> bytes:
            start, stop = span[0], span[1] if self.size is None else min(span[1], self.size)
            return self.store.fetch(self, start, stop) if start < stop else b""

        return read_joined(
            starts, sizes, lambda spans: map_ahead(fetch, spans, REQUESTS_AT_ONCE, at_once=True)
        )

    def _now(self) -> RemoteFile:
        found = self.store.find(self.location)
        if not isinstance(found, RemoteFile):
            raise FileNotFoundError(f"{self.name}: the file is no longer there")
        return found

    def stamp(self) -> str:
        now = self._now()
        return f"{now.size}-{now.version or now.changed}"

    @contextmanager
    def blaming_change(self) -> Iterator[None]:
        """If a request fails and the file has changed, raise that as the cause."""
        try:
            yield
        except OSError:
            with suppress(OSError):
                self.check_unchanged()
            raise

    def check_unchanged(self, now: RemoteFile | None = None) -> None:
        now = now or self._now()
        if now.size != self.size or (now.version and self.version and now.version != self.version):
            raise changed_error(self)


class _Upload(HiddenFile):
    """Bytes gather in a private local file, so that nothing reaches the store before they are whole."""

    def __init__(self, store: RemoteStore, path: str) -> None:
        super().__init__(os.path.join(tempfile.gettempdir(), "tfrcodec-upload"), 0o600)
        self._store, self._path = store, path
        self._staged: str | None = None

    def _start_write_back(self, start: int, size: int) -> None:
        """The local copy need never reach the disk."""

    def stage(self) -> str:
        if self._staged is None:
            self._staged = self._store.beside(
                self._path, hidden_name(self._store.split(self._path)[1], "tmp")
            )
            self._send(self._staged)
            self.kept_at = self._store.describe(self._staged)
        return self._staged

    def _send(self, path: str) -> None:
        self.close()
        self._store.upload(self.kept_at, path)
        os.remove(self.kept_at)

    def publish(self) -> None:
        if self._store.is_object_store and self._staged is None:
            self._send(self._path)
        else:
            self._store.rename([(self.stage(), self._path)])

    def discard(self) -> None:
        super().discard()
        if self._staged is not None:
            with suppress(OSError):
                self._store.remove([self._staged])
