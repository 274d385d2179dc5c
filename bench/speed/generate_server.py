"""The baseline: transformers' `generate`, in float32, once for each request.

usage: python bench/speed/generate_server.py MODEL PORT
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def complete(model: Any, tokenizer: Any, request: dict[str, Any]) -> str:
    inputs = tokenizer(request["prompt"], return_tensors="pt")

    def written(ids: torch.Tensor) -> str:
        return tokenizer.decode(ids[0, inputs.input_ids.shape[1] :], skip_special_tokens=True)

    def has_stopped(ids: torch.Tensor, scores: Any, **_: Any) -> torch.Tensor:
        return torch.tensor([any(stop in written(ids) for stop in request["stop"])])

    output = model.generate(
        **inputs,
        max_new_tokens=request["max_tokens"],
        do_sample=False,
        stopping_criteria=[has_stopped],
        pad_token_id=tokenizer.eos_token_id,
    )
    text = written(output)
    for stop in request["stop"]:
        text = text.partition(stop)[0]
    return text


def main() -> None:
    name, port = sys.argv[1:]
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.reply({"status": "ok"})

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.reply({"choices": [{"text": complete(model, tokenizer, request)}]})

        def reply(self, body: dict[str, Any]) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    HTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()


if __name__ == "__main__":
    main()
