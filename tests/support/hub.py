"""A stand-in for the Hugging Face Hub on loopback, which can fail as the real one and the way to it do."""

import hashlib
import json
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "a" * 40


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.requests.append(path)
        if (reply := self.server.interfere(self)) is not None:
            return self.reply(*reply)
        owner, name, *rest = path.removeprefix("/api/models").strip("/").split("/")
        folder = self.server.models.get(f"{owner}/{name}")
        if folder is None:
            return self.reply(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        files = {file.name: file.read_bytes() for file in folder.iterdir()}
        hashes = {file: hashlib.sha1(data).hexdigest() for file, data in files.items()}
        if rest[:1] == ["resolve"]:
            return self.resolve(rest[2], files[rest[2]], hashes[rest[2]])
        if rest[:1] == ["storage"]:
            return self.send_file(rest[1], files[rest[1]], {})
        tree = [{"type": "file", "path": file, "size": len(files[file]), "oid": hashes[file]} for file in files]
        info = {"id": f"{owner}/{name}", "sha": COMMIT, "siblings": [{"rfilename": file} for file in files]}
        return self.reply(200, json.dumps(tree if rest[:1] == ["tree"] else info).encode(), {})

    def do_HEAD(self):
        self.do_GET()

    def resolve(self, file, data, digest):
        """The real hub keeps weights in Xet, and redirects to another host for them."""
        if not (self.server.uses_xet and file.endswith(".safetensors")):
            return self.send_file(file, data, {"ETag": f'"{digest}"', "X-Repo-Commit": COMMIT})
        place = self.path.replace(f"resolve/{COMMIT}", "storage")
        headers = {
            "Location": f"http://localhost:{self.server.server_port}{place}",
            "X-Linked-Etag": f'"{hashlib.sha256(data).hexdigest()}"',
            "X-Linked-Size": len(data),
            "X-Repo-Commit": COMMIT,
            "X-Xet-Hash": "b" * 64,
            "X-Xet-Refresh-Route": f"http://127.0.0.1:{self.server.server_port}/xet-token",
        }
        return self.reply(302, b"", headers)

    def send_file(self, file, data, headers):
        server = self.server
        start = int(self.headers.get("Range", "0").removeprefix("bytes=").rstrip("-")) * server.has_ranges
        if start:
            headers = headers | {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"}
        end = len(data)
        if self.command == "GET":
            end = int(end * server.cuts[file].pop(0)) if server.cuts.get(file) else end
            server.served[file] += max(0, end - start)
            server.headers[file] = self.headers
        self.reply(206 if start else 200, data[start:end], {"Content-Length": len(data) - start} | headers)
        if end < len(data):
            server.after_cut()

    def reply(self, status, body, headers):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *arguments):
        pass


@contextmanager
def mock_hub(tmp_path, monkeypatch, tls=None):
    """Commands that the test starts use it, with an empty cache."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.models, server.requests = {}, []
        server.cuts = {}  # for each file, the shares of it at which its next transfers end
        server.served, server.headers = Counter(), {}  # for each file, the bytes sent and the last request's headers
        server.has_ranges, server.uses_xet = True, False
        server.after_cut = lambda: None
        server.interfere = lambda request: None  # It may give a status, a body and headers to answer with instead.
        if tls is not None:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "cache"))
        for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_XET", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
