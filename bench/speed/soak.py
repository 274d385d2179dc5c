"""Typists, disconnects and bad requests against one server on loopback. Exits with 1 if it does not hold up."""

import argparse
import asyncio
import random
import statistics
import sys
import sysconfig
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families
from side_by_side import MODEL, served

CONTEXT_CHARS = 1200
CACHE_MIB = 256  # The cache then fills early, so pages are evicted and any later growth is a leak.
PERIODS = 10  # memory in the last is held against the third
BAD_BODIES = [
    *(b"", b"{", b"\xff\xfe\x00", b"[" * 5000, b'{"prompt": 1}', b'{"prompt": "a", "temperature": NaN}'),
    *(b'{"prompt": "a", "n": 999}', b'{"prompt": [99999999]}', b'{"prompt": "%s"}' % (b"a" * (5 << 20))),
]


def keystrokes(rng: random.Random) -> Iterator[tuple[str, str]]:
    """The text before and after the cursor. A typist stays in a file for a while, and then opens another."""
    files = sorted(path for path in Path(sysconfig.get_path("stdlib")).glob("*.py") if path.stat().st_size > 10_000)
    while True:
        text = rng.choice(files).read_text(encoding="utf-8")
        start = rng.randrange(len(text) - 3 * CONTEXT_CHARS)
        for cursor in range(start + CONTEXT_CHARS, start + CONTEXT_CHARS + 200, 4):
            yield text[start:cursor], text[text.find("\n", cursor) :][:400]


def request(rng: random.Random, number: int, prefix: str, suffix: str) -> tuple[str, dict, dict]:
    extra = {"language": "python", "next_indent": 0}
    copilot = {"vscode-sessionid": str(number), "x-copilot-speculative": str(rng.random() < 0.2).lower()}
    usual = [
        ("/v1/engines/any/completions", {"prompt": prefix, "suffix": suffix, "extra": extra, "stream": True}, copilot),
        ("/infill", {"input_prefix": prefix, "input_suffix": suffix, "t_max_predict_ms": 250}, {}),
        ("/v1/completions", {"prompt": prefix, "stop": "\n", "stream": True}, {}),
        ("/v1/completions", {"language": "python", "segments": {"prefix": prefix, "suffix": suffix}}, {}),
    ][number % 4]
    if rng.random() < 0.03:
        usual = "/v1/chat/completions", {"messages": [{"role": "user", "content": prefix[-200:]}], "stream": True}, {}
    alternatives = {"n": 3, "temperature": 0.5} if rng.random() < 0.03 else {}
    return usual[0], usual[1] | {"max_tokens": 24} | alternatives, usual[2]


async def typist(url: str, number: int, until: float, seen: Counter[str]) -> None:
    rng = random.Random(number)
    headers = {"Authorization": f"Bearer key-{number % 4}"}
    async with httpx.AsyncClient(base_url=url, headers=headers, timeout=300, trust_env=False) as http:
        for prefix, suffix in keystrokes(rng):
            if time.monotonic() > until:
                return
            (path, body, more), luck = request(rng, number, prefix, suffix), rng.random()
            content = {"content": rng.choice(BAD_BODIES)} if luck < 0.1 else {"json": body}
            try:
                async with asyncio.timeout(rng.random() * 0.3 if luck > 0.7 else None):
                    reply = await http.post(path, headers=more, **content)
            except TimeoutError:
                seen["hung up"] += 1
            else:
                is_stated = reply.status_code == 503 and "retry-after" in reply.headers
                is_broken = reply.status_code >= 500 or 'data: {"error"' in reply.text
                seen["server fault" if is_broken and not is_stated else str(reply.status_code)] += 1
            await asyncio.sleep(rng.random() * 0.2)


async def figures(http: httpx.AsyncClient) -> dict[str, float]:
    families = text_string_to_metric_families((await http.get("/metrics")).text)
    return {sample.name: sample.value for family in families for sample in family.samples}


async def soak(url: str, typists: int, seconds: float) -> dict[str, bool]:
    seen: Counter[str] = Counter()
    began, samples = time.monotonic(), defaultdict(list)
    async with httpx.AsyncClient(base_url=url, headers={"Authorization": "Bearer key-0"}, trust_env=False) as http:
        typing = asyncio.gather(*(typist(url, number, began + seconds, seen) for number in range(typists)))
        while (elapsed := time.monotonic() - began) < seconds:
            samples[int(PERIODS * elapsed / seconds)].append(await figures(http))
            await asyncio.sleep(seconds / 200)
        await typing
        for _ in range(100):  # work that was hung up on ends with its step
            last = await figures(http)
            if not (held := last["foretype_slots_in_use"] + last["foretype_requests_in_flight"]):
                break
            await asyncio.sleep(0.1)
        # The idle engine has now audited its cache, and would have stopped if a page were lost.
        answer = await http.post("/v1/completions", json={"prompt": "x = ", "max_tokens": 1}, timeout=60)
    megabytes, cached = (
        {period: round(statistics.mean(one[name] for one in some) / 1e6) for period, some in samples.items()}
        for name in ("process_resident_memory_bytes", "foretype_cache_bytes")
    )
    growth = megabytes[max(megabytes)] / megabytes[min(period for period in megabytes if period >= 2)]
    print(f"Replies: {dict(sorted(seen.items()))}\nResident MB in each tenth: {list(megabytes.values())}")
    print(f"Of which the cache: {list(cached.values())}")
    return {
        "some requests were served, refused and hung up on": all(seen[kind] for kind in ("200", "400", "hung up")),
        "no 5xx but the stated 503": not seen["server fault"],
        "the engine still answers after its audit": answer.status_code == 200,
        "no slot or request is left held": not held,
        f"memory in the last tenth is within 10% of the third ({growth:.3f})": abs(growth - 1) <= 0.1,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--typists", type=int, default=16)
    parser.add_argument("--model", default=MODEL)
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        (no_settings := Path(scratch) / "empty.toml").touch()
        command = [Path(sys.executable).with_name("foretype"), "serve", "--config", no_settings]
        command += ["--cache-mib", CACHE_MIB, *flags]
        command += [f"--api-key=key-{number}" for number in range(4)]
        with served(*command, "--model", options.model, "--chat-template", "chatml", "--port") as url:
            verdicts = asyncio.run(soak(url.removesuffix("/v1/completions"), options.typists, options.seconds))
    for claim, holds in verdicts.items():
        print(f"{'met' if holds else 'MISSED'}: {claim}")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
