"""Real clients' requests, and the ways in which those clients read a reply."""

import json
from collections import defaultdict
from pathlib import Path

REQUESTS = Path(__file__).parent / "clients/requests"
COPILOT_PATH = "/v1/engines/gpt-4o-copilot/completions"


def request(name, **changes):
    [path] = REQUESTS.glob(f"*-{name}.json")
    return json.loads(path.read_text(encoding="utf-8")) | changes


def copilot_headers(**changes):
    sent = {name: value for name, value in request("copilot-headers").items() if name not in ("host", "content-length")}
    return sent | {name.replace("_", "-"): value for name, value in changes.items()}


def events(reply):
    """As the strictest client takes them: compact, unnamed, with no pings and nothing that twinny would drop."""
    assert reply.status_code == 200, reply.text
    *frames, done, rest = reply.text.split("\n\n")
    assert (done, rest) == ("data: [DONE]", "")
    assert all(frame.startswith("data: {") and frame.count("data:") == 1 and "\n" not in frame for frame in frames)
    return [json.loads(frame.removeprefix("data: ")) for frame in frames]


def streamed_texts(reply):
    texts = defaultdict(str)
    for event in events(reply):
        [choice] = event["choices"]
        texts[choice["index"]] += choice["text"]
    assert sorted(texts) == list(range(len(texts)))
    return [texts[index] for index in range(len(texts))]
