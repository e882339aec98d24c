"""An S3 server and a web server on loopback. Both log their requests and can be made to fail."""

import hashlib
import logging
import re
import threading
import time
from contextlib import contextmanager, suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple


class Request(NamedTuple):
    method: str
    path: str
    query: str
    range: str | None


def trickle(body):
    """10 MB a second at most."""
    for start in range(0, len(body), 1_000_000):
        time.sleep(0.1)
        yield body[start : start + 1_000_000]


@contextmanager
def running(server):
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


class S3:
    """moto behind a log. `fault(request)` may return "refuse", "cut" or "slow"."""

    def __init__(self):
        from moto.server import create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.app = create_backend_app("s3")
        self.server = make_server("127.0.0.1", 0, self.answer, threaded=True)
        self.options = {
            "key": "dummy-key-id",
            "secret": "dummy-secret-key",
            "endpoint_url": f"http://127.0.0.1:{self.server.port}",
        }
        self.reset()

    def reset(self):
        self.requests = []
        self.fault = lambda request: None

    def answer(self, environ, start_response):
        request = Request(*map(environ.get, ["REQUEST_METHOD", "PATH_INFO", "QUERY_STRING", "HTTP_RANGE"]))
        self.requests.append(request)
        fault = self.fault(request)
        if fault == "refuse":
            environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
            # S3 does quote the key's id in such an answer.
            body = f"<Error><Code>AccessDenied</Code><Message>no {self.options['key']}</Message></Error>"
            start_response("403 Forbidden", [("Content-Length", str(len(body)))])
            return [body.encode()]
        body = b"".join(self.app(environ, start_response))
        if fault == "slow":
            return trickle(body)
        return [body[: len(body) // 2] if fault == "cut" else body]

    def downloads(self):
        return [request for request in self.requests if request.method == "GET" and request.range]


class Web(ThreadingHTTPServer):
    """Serves a folder. `cut(start, stop)` gives the byte at which a reply breaks off."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.cut = lambda start, stop: stop
        self.status = lambda handler: None
        self.ranges = self.listings = True
        self.framing = "length"  # or "chunked", or "close"

    def handle_error(self, request, client_address):
        """Clients hang up when they have enough."""


class Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, request, address, server):
        super().__init__(request, address, server, directory=server.folder)

    def log_message(self, *_):
        pass

    def do_GET(self):
        web, path = self.server, Path(self.translate_path(self.path))
        web.requests.append(Request("GET", *self.path.partition("?")[::2], self.headers["Range"]))
        if status := web.status(self) or (path.is_dir() and not web.listings and 403):
            return self.send_error(status)
        if not path.is_file():
            return super().do_GET()
        content = path.read_bytes()
        start, stop = 0, len(content)
        asked = web.ranges and re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        if asked:
            start, stop = int(asked[1]), min(stop, int(asked[2] or stop) + 1)
            self.send_response(206 if start < stop else 416)
            self.send_header(
                "Content-Range", f"bytes {f'{start}-{stop - 1}' if start < stop else '*'}/{len(content)}"
            )
        else:
            self.send_response(200)
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Last-Modified", self.date_time_string(path.stat().st_mtime))
        end = min(stop, web.cut(start, stop))
        body = content[start:end]
        if web.framing == "length":
            self.send_header("Content-Length", str(max(0, stop - start)))
        elif web.framing == "chunked":
            self.send_header("Transfer-Encoding", "chunked")
            body = (b"%x\r\n%s\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n" * (end == stop)
        self.end_headers()
        self.close_connection = end < stop or web.framing == "close"
        with suppress(ConnectionError):
            self.wfile.write(body)
