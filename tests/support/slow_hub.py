"""A stand-in hub on loopback, which can hold a file of weights back at 60%."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.tiny_models import random_model, save

COMMIT = "a" * 40


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.requests.append(path)
        owner, name, *rest = path.removeprefix("/api/models").strip("/").split("/")
        folder = self.server.models.get(f"{owner}/{name}")
        if folder is None:
            return self.reply(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        files = {file.name: file.read_bytes() for file in folder.iterdir()}
        hashes = {file: hashlib.sha1(data).hexdigest() for file, data in files.items()}
        if rest[:1] == ["resolve"]:
            return self.reply(200, files[rest[2]], {"ETag": f'"{hashes[rest[2]]}"', "X-Repo-Commit": COMMIT})
        tree = [{"type": "file", "path": file, "size": len(files[file]), "oid": hashes[file]} for file in files]
        info = {"id": f"{owner}/{name}", "sha": COMMIT, "siblings": [{"rfilename": file} for file in files]}
        return self.reply(200, json.dumps(tree if rest[:1] == ["tree"] else info).encode(), {})

    def do_HEAD(self):
        self.do_GET()

    def reply(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        body = b"" if self.command == "HEAD" else body
        part = len(body) * 3 // 10
        if body and self.path.endswith(".safetensors") and not self.server.may_finish.is_set():
            for wait_s in (2.1, 60):  # Progress is reported at most every two seconds.
                self.wfile.write(body[:part])
                body = body[part:]
                self.server.may_finish.wait(wait_s)
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def slow_hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.models, server.requests, server.may_finish = {}, [], threading.Event()
        server.may_finish.set()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "cache"))
        for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.may_finish.set()
            server.shutdown()


def large_model(folder):
    """Its 38 MB take the hub's client several reads."""
    return save(random_model(intermediate_size=32_768), folder)
