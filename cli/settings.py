"""Every setting. Each is a flag, a FORETYPE_* variable and a key in the settings file."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

DEFAULT_MODEL = "Salesforce/codegen-350M-mono"
FALLBACK_MODEL = "HuggingFaceTB/SmolLM2-135M"

SERVER_ONLY = ("host", "port", "chat_model", "chat_template", "system_prompt", "deadline_ms")
LSP_ONLY = ("server", "api_key")
FLAGLESS = ("idle_minutes",)  # of a server that is not started by a command line

EDITOR_WINDOW = 2048  # unless the context is set: reading more takes a CPU too long


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    model: str | Path | None = Field(
        None, description=f"a short name, a hub name or a folder (default: {DEFAULT_MODEL})"
    )
    tokenizer: str | Path | None = Field(None, description="a hub name or a folder (default: the model's own)")
    adapter: tuple[Path, ...] = Field((), description="a folder with a PEFT LoRA adapter to merge in; repeatable")
    chat_model: str | Path | None = Field(None, description="a second model, for chat (default: --model)")
    chat_template: str | Path | None = Field(
        None,
        description="alpaca, baichuan2, chatml, codegeex4, moss, qwen2, vicuna or a Jinja file (default: the model's)",
    )
    system_prompt: str | None = Field(None, description="the system text of conversations that have none")
    host: str = Field("127.0.0.1", description="the loopback address to listen on")
    port: int = Field(8978, ge=0, le=65535, description="the port to listen on; 0 takes a free one")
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
    top_p: float = Field(1.0, gt=0, le=1, description="for requests that name none")
    repetition_penalty: float = Field(1.0, gt=0, description="for requests that name none")
    max_tokens: int = Field(128, ge=0, description="for requests that name none")
    deadline_ms: int = Field(
        30_000, ge=1, le=3_600_000, description="after this, a suggestion is the whole lines that there are"
    )
    server: str | None = Field(None, description="the URL of a server (default: your running one, or a new one)")
    api_key: str | None = Field(None, repr=False, description="the bearer token to send to --server")
    idle_minutes: float = Field(30, gt=0, description="how long a server that an editor started waits for work")
