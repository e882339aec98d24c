"""Files on a web server, through fsspec's session.

The requests are our own, because fsspec takes any failure for an absent file, and does not notice
a server that ignores a range.
"""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate
from functools import partial
from typing import Any
from urllib.parse import unquote

from tfrcodec.errors import TFRecordError
from tfrcodec.extras import require
from tfrcodec.storage.files import Entry, File, Folder
from tfrcodec.storage.names import is_side_file
from tfrcodec.storage.pending import Pending
from tfrcodec.storage.remote import REQUESTS_AT_ONCE, RemoteFile, RemoteStore
from tfrcodec.storage.replies import arriving, range_header, resumed
from tfrcodec.threads import map_ahead

_SILENT_SECONDS = 60


class WebStore(RemoteStore):
    """`head` is the server, and `tail` the query, which the files beside a file share."""

    def _take_apart(self, url: str) -> tuple[str, str, str]:
        parts = re.match(r"(\w+://[^/?#]*)([^?#]*)([^#]*)", url)
        assert parts is not None
        return parts[1], parts[2] or "/", parts[3]

    @contextmanager
    def _get(self, path: str, start: int, stop: int | None) -> Iterator[Any]:
        loop, byte_range = self.fs.loop, range_header(start, stop)
        response = require("fsspec.asyn", "remote").sync(loop, self._request, path, byte_range)
        try:
            if response.status >= 400 and response.status != 416:  # 416: the range is past the end
                kinds = {
                    401: PermissionError,
                    403: PermissionError,
                    404: FileNotFoundError,
                    410: FileNotFoundError,
                }
                raise kinds.get(response.status, OSError)(
                    f"the server answered {response.status} {response.reason}"
                )
            yield response
        finally:
            loop.call_soon_threadsafe(response.release)

    async def _request(self, path: str, byte_range: str) -> Any:
        aiohttp, yarl = require("aiohttp", "remote"), require("yarl", "remote")
        options = dict(self.fs.kwargs)
        options["headers"] = {
            **options.get("headers", {}),
            "Range": byte_range,
            "Accept-Encoding": "identity",
        }
        if "timeout" not in self.fs.client_kwargs:  # aiohttp's own default ends any download at 5 minutes
            patience = aiohttp.ClientTimeout(connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS)
            options.setdefault("timeout", patience)
        url = self.address(path)
        is_quoted = re.fullmatch(r"[!-~]*", url) is not None  # then a signature may cover it as it is
        session = await self.fs.set_session()
        return await session.get(yarl.URL(url, encoded=is_quoted), auto_decompress=False, **options)

    def _described(self, path: str, response: Any) -> RemoteFile:
        headers, size = response.headers, response.content_length
        if response.status in (206, 416):
            total = headers.get("Content-Range", "/0").rpartition("/")[2]
            size = int(total) if total.isdigit() else None
        modified = headers.get("Last-Modified", "")
        changed = time.strftime("%Y-%m-%dT%H:%M:%S", parsed) if (parsed := parsedate(modified)) else ""
        return RemoteFile(self, path, size, headers.get("ETag") or modified, changed)

    def find(self, path: str) -> Entry | None:
        def request() -> Entry | None:
            # A signed URL is good for GET only, so this is no HEAD.
            with suppress(FileNotFoundError), self._get(path, 0, 1) as response:
                if response.content_type == "text/html" and response.url.path.endswith("/"):
                    return Folder() if response.url.path.rstrip("/") == unquote(path).rstrip("/") else None
                if response.content_type != "text/html" or not is_side_file(self.split(path)[1]):
                    return self._described(path, response)
            return None  # some servers answer every unknown name with a page

        return self.retry(path, request)

    def entries(self, folder: str, prefix: str = "") -> dict[str, Entry]:
        links = []
        with self.errors(folder), suppress(FileNotFoundError):
            links = self.fs.ls(self.head + self.join(folder, ""), detail=False)
        paths = [path for path in self._paths(links) if self.split(path)[0] == (folder.rstrip("/") or "/")]
        found = self._find_all(path for path in paths if self.split(path)[1].startswith(prefix))
        return {self.split(path)[1]: entry for path, entry in found.items()}

    def may_hold(self, folder: str, prefix: str) -> bool:
        return False

    def glob(self, pattern: str) -> dict[str, Entry]:
        with self.errors(pattern):
            links = self.fs.glob(self.head + pattern)
        return self._find_all(self._paths(links))

    def _paths(self, links: list[str]) -> list[str]:
        """Return the paths on this server that an index page links to."""
        paths = {link[len(self.head) :].rstrip("/") for link in links if link.startswith(self.head + "/")}
        return sorted(path for path in paths if not re.search(r"[?#]|/\.\.?$", path))

    def _find_all(self, paths: Iterable[str]) -> dict[str, Entry]:
        def find(path: str) -> tuple[str, Entry]:  # a dead link fails when it is opened
            return path, self.find(path) or RemoteFile(self, path, None, "", "")

        return dict(map_ahead(find, paths, REQUESTS_AT_ONCE))

    def fetch(self, file: RemoteFile, start: int, stop: int) -> bytes:
        return b"".join(self.chunks(file, start, stop))

    def chunks(self, file: RemoteFile, start: int, stop: int | None = None) -> Generator[bytes, None, None]:
        with self.errors(file.location):
            yield from resumed(partial(self._reply, file, stop=stop), start, stop or file.size)

    def _reply(self, file: RemoteFile, start: int, stop: int | None) -> Iterator[bytes]:
        with self._get(file.location, start, stop) as response:
            file.check_unchanged(self._described(file.location, response))
            if file.size is None and "chunked" not in response.headers.get("Transfer-Encoding", ""):
                raise TFRecordError(
                    "the server does not say where the file ends, so a dropped connection could pass for "
                    "its end. Download the file first.",
                    file.name,
                )
            if response.status == 416:
                return
            if stop is not None and response.status != 206 and (start, stop) != (0, file.size):
                raise TFRecordError(
                    "the server cannot send a part of a file, which random access needs. Read the file in "
                    "order, or download it first.",
                    file.name,
                )
            sent_from = re.match(r"bytes (\d+)", response.headers.get("Content-Range", ""))
            unwanted = start - (int(sent_from[1]) if sent_from else 0)
            if unwanted < 0:
                raise ConnectionError("the server sent another range than the one asked for")
            wanted = sys.maxsize if stop is None else stop - start
            for chunk in arriving(self.fs.loop, response.content.read):
                piece = chunk[unwanted : unwanted + wanted]
                unwanted, wanted = max(0, unwanted - len(chunk)), wanted - len(piece)
                if piece:
                    yield piece

    def create(self, path: str, like: File | None = None) -> Pending:
        raise TFRecordError(
            "a web address cannot be written to. Use a path or a store's URL.", self.describe(path)
        )
