"""Declares every setting. Each can be a flag, a FORETYPE_* variable or a key in the settings file."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

DEFAULT_MODEL = "Qwen/Qwen2.5-Coder-0.5B"
FALLBACK_MODEL = "HuggingFaceTB/SmolLM2-135M"  # if the default cannot be downloaded

CLIENT_SETTINGS = ("server", "server_fingerprint", "allow_http", "api_key", "api_key_file")
PERSONAL_SETTINGS = ("eagerness", "min_confidence", "ask_only", "skip_comments")
KEYS_SETTINGS = ("api_key_file", "host", "port", "allow_host", "tls_cert", "tls_key", "no_tls")
COMPLETE_SETTINGS = (
    *("model", "tokenizer", "adapter", "device", "dtype", "context", "threads", "cache_mib", "weights_cache"),
    *("draft_tokens", "temperature", "top_k", "top_p", "repetition_penalty", "max_tokens"),
)
EVAL_SETTINGS = (
    *COMPLETE_SETTINGS,
    *("deadline_ms", "eagerness", "min_confidence", "infill_cut"),
    *("upstream", "upstream_key", "upstream_model", "upstream_timeout_seconds", "allow_http"),
)
TIED_TO_MODEL = ("tokenizer", "adapter", "upstream", "replicas")  # With one of these, a new model needs a restart.
SECRETS = ("api_key", "upstream_key")
SETTINGS_WITHOUT_FLAG = ("idle_minutes",)  # It applies only to a server that an editor starts.

CONFIDENCE_BY_EAGERNESS = {"low": 0.8, "normal": 0.65, "high": 0.5}
EDITOR_WINDOW = 2048  # tokens, unless --context is set; a CPU takes too long to prefill more


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    model: str | Path | None = Field(
        None, description=f"a short name, a hub name, a folder or a GGUF file (default: {DEFAULT_MODEL})"
    )
    tokenizer: str | Path | None = Field(None, description="a hub name or a folder (default: the model's own)")
    adapter: tuple[Path, ...] = Field((), description="a folder with a PEFT LoRA adapter to merge in; repeatable")
    chat_model: str | Path | None = Field(None, description="a second model, for chat (default: --model)")
    chat_template: str | Path | None = Field(
        None,
        description="alpaca, baichuan2, chatml, codegeex4, moss, qwen2, vicuna or a Jinja file (default: the model's)",
    )
    system_prompt: str | None = Field(None, description="the system text of conversations that have none")
    edit_model: str | Path | None = Field(None, description="a next-edit model: Sweep, Zeta 1, Zeta 2 or Zeta 2.1")
    edit_format: Literal["sweep", "zeta1", "zeta2", "zeta2.1"] | None = Field(
        None, description="sweep, zeta1, zeta2 or zeta2.1 (default: by the name of --edit-model)"
    )
    host: str = Field("127.0.0.1", description="the address to listen on; any but loopback needs a key")
    port: int = Field(8978, ge=0, le=65535, description="the port to listen on; 0 takes a free one")
    tls_cert: Path | None = Field(None, description="a PEM certificate (default: off loopback, Foretype's own)")
    tls_key: Path | None = Field(None, description="the private key of --tls-cert")
    no_tls: bool = Field(False, description="speak plain HTTP off loopback, as behind a proxy or in a container")
    device: str = Field("auto", description="auto, cpu, cuda, cuda:N, or cuda:0,cuda:1 to split the layers")
    dtype: Literal["auto", "float16", "bfloat16", "float32", "int8", "int4"] = Field(
        "auto", description="auto (float16 on a GPU, int8 on a CPU), float16, bfloat16, float32, int8 or int4"
    )
    context: int | None = Field(
        None, ge=16, description="tokens in the window (default: the model's own, at most 8192)"
    )
    threads: int | None = Field(None, ge=1, le=1024, description="CPU threads (default: one for each core)")
    cache_mib: int = Field(2048, ge=0, description="memory for cached prompts, in MiB")
    weights_cache: Path | None = Field(
        None, description="where the CPU runner keeps converted weights (default: in your cache folder)"
    )
    temperature: float = Field(0.0, ge=0, le=2, description="for requests that name none; 0 is greedy")
    top_k: int = Field(0, ge=0, description="for requests that name none; 0 keeps every token")
    top_p: float = Field(1.0, ge=0, le=1, description="for requests that name none")
    repetition_penalty: float = Field(1.0, gt=0, description="for requests that name none")
    max_tokens: int = Field(128, ge=0, description="for requests that name none")
    deadline_ms: int = Field(
        30_000, ge=1, le=3_600_000, description="after this, a suggestion is the whole lines that there are"
    )
    eagerness: Literal["low", "normal", "high"] = Field(
        "normal", description="low, normal or high; higher shows more as you type, and more of it is wrong"
    )
    min_confidence: float | None = Field(
        None, ge=0, le=1, description="the least chance of being right that is shown unasked (default: by --eagerness)"
    )
    ask_only: bool = Field(False, description="show a suggestion only when you ask for one")
    skip_comments: bool = Field(False, description="suggest nothing in comments unless you ask")
    infill_cut: Literal["fixed", "cursor"] = Field(
        "fixed", description="where an infill prompt's middle begins; `cursor` reads the suffix again at each keystroke"
    )
    server: str | None = Field(None, description="the URL of a server (default: your running one, or a new one)")
    server_fingerprint: str | None = Field(None, description="the SHA-256 fingerprint of the certificate of --server")
    allow_http: bool = Field(False, description="send code to another machine without encryption, as to an http:// URL")
    api_key: tuple[str, ...] = Field(
        (), repr=False, description="a key that the server accepts, or that is sent to --server; repeatable"
    )
    api_key_file: Path | None = Field(None, description="the key file (default: foretype/keys in your config folder)")
    allow_host: tuple[str, ...] = Field((), description="another Host to accept on loopback; repeatable")
    allow_origin: tuple[str, ...] = Field((), description="a web page's origin that may call the server; repeatable")
    max_waiting: int = Field(32, ge=1, description="requests with no token yet; any more get a 503")
    max_body_mib: int = Field(4, ge=1, le=1024, description="the size of a request's body")
    max_json_depth: int = Field(32, ge=4, le=200, description="how deeply a body may be nested")
    max_n: int = Field(16, ge=1, le=256, description="choices for a prompt")
    max_stops: int = Field(32, ge=0, description="stop strings in a request")
    max_stop_chars: int = Field(256, ge=1, description="characters in a stop string")
    max_snippets: int = Field(64, ge=0, description="references in a request")
    chunk_tokens: int | None = Field(
        None, ge=1, description="prompt tokens read in one step (default: 64 on a CPU, 256 on a GPU)"
    )
    draft_tokens: int | None = Field(
        None, ge=0, le=64, description="the most guessed tokens checked in one step; 0 guesses none (default: 12)"
    )
    drain_seconds: float = Field(4, ge=0.5, le=3600, description="how long requests may take to finish after SIGTERM")
    upstream: str | None = Field(None, description="the /v1 URL of an OpenAI-compatible server to generate with")
    upstream_key: str | None = Field(None, repr=False, description="the key of --upstream")
    upstream_model: str | None = Field(None, description="the model's name at --upstream (default: that of --model)")
    upstream_timeout_seconds: float = Field(25, gt=0, le=3600, description="how long --upstream may stay silent")
    replicas: int | None = Field(None, ge=1, le=1024, description="run this many engines under Ray Serve")
    ray_address: str | None = Field(None, description="the Ray cluster for --replicas (default: a new, local one)")
    idle_minutes: float = Field(30, gt=0, description="how long a server that an editor started waits for work")

    @property
    def least_confidence(self) -> float:
        return CONFIDENCE_BY_EAGERNESS[self.eagerness] if self.min_confidence is None else self.min_confidence
