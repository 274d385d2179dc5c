"""A stand-in for an upstream server, which answers as a test tells it to."""

import json
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from foretype.cli.backends import Backends
from foretype.cli.settings import Settings
from foretype.server.listener import Listener
from foretype.server.service import Service

from .slots import slot_with
from support.engines import app_of, http_client

FIM = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]


def event(text="", reason=None, **more):
    body = {"choices": [{"text": text, "finish_reason": reason, "logprobs": more.pop("logprobs", None)}], **more}
    return f"data: {json.dumps(body, ensure_ascii=False)}\n\n".encode()


def stream(*texts):
    return [*map(event, texts), event(reason="stop"), b"data: [DONE]\n\n"]


class StandIn(BaseHTTPRequestHandler):
    """`answer(body)` gives a status, or the chunks of a 200. A number among those is a pause."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append(body | {"path": self.path, "key": self.headers["Authorization"]})
        answer = self.server.answer(body)
        self.send_response(answer if isinstance(answer, int) else 200)
        first = answer[0] if isinstance(answer, list) and answer else None
        is_json = isinstance(first, bytes) and first.startswith(b"{")
        self.send_header("Content-Type", "application/json" if is_json else "text/event-stream")
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        try:
            for chunk in [b"private words"] if isinstance(answer, int) else answer:
                self.wfile.write(chunk) if isinstance(chunk, bytes) else time.sleep(chunk)
        except OSError:
            self.server.hung_up += 1

    def log_message(self, *_):
        pass


@contextmanager
def forwarding(folder, **more):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as upstream, ExitStack() as closing:
        upstream.asked, upstream.hung_up = [], 0
        threading.Thread(target=upstream.serve_forever, args=[0.02], daemon=True).start()
        closing.callback(upstream.shutdown)
        settings = Settings(model=folder, upstream=f"http://127.0.0.1:{upstream.server_port}/v1/", **more)
        model = Backends(settings, closing, lambda: None).code(folder)
        listener = Listener(app_of(Service(slot_with(model)), settings), "127.0.0.1", 0)
        closing.callback(listener.drain, 10)
        http = closing.enter_context(http_client(listener.url))
        upstream.ask = lambda headers=None, **body: http.post("/v1/completions", json=body, headers=headers)
        upstream.http = http
        yield upstream
