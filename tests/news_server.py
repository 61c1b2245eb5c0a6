"""A publisher's web server on loopback, whose pages and feeds a test can change."""

import threading
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.sax.saxutils import escape


def rss(*items):
    """Each item is its elements by name."""
    written = ("".join(f"<{name}>{escape(text)}</{name}>" for name, text in item.items()) for item in items)
    return f'<rss version="2.0"><channel>{"".join(f"<item>{item}</item>" for item in written)}</channel></rss>'


class NewsServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.pages = {}  # by path: text, or a function that is given the request's handler
        self.answered = []  # paths with their statuses

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        if callable(page := self.server.pages.get(path)):
            with suppress(OSError):
                page(self)
        elif page is None:
            self.answer(404)
        elif self.headers["If-None-Match"] == (etag := f'"{zlib.crc32(page.encode())}"'):
            self.answer(304)
        else:
            kind = "text/xml" if path.endswith(".xml") else "text/html"
            self.answer(200, page.encode(), {"Content-Type": f"{kind}; charset=utf-8", "ETag": etag})

    def answer(self, status, body=b"", headers=None):
        self.server.answered.append((self.path, status))
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
