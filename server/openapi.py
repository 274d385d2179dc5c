"""Describes the public routes. They read their own bodies, so FastAPI cannot."""

import json
from importlib.metadata import version

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from .guards.limits import Limits
from .protocols.codegeex import PluginRequest
from .protocols.llama_cpp import InfillRequest
from .protocols.mistral import FimRequest
from .protocols.moss import MossRequest
from .protocols.openai_chat import ChatRequest
from .protocols.openai_completions import CompletionRequest
from .protocols.tabby import TabbyRequest
from .replies import Json

_POSTS: dict[str, tuple[str, tuple[type[BaseModel], ...]]] = {
    "/v1/completions": ("Complete a prompt, or Tabby's segments", (CompletionRequest, TabbyRequest)),
    "/v1/engines/{engine}/completions": ("Complete a prompt", (CompletionRequest,)),
    "/v1/fim/completions": ("Fill in between a prompt and a suffix", (FimRequest,)),
    "/infill": ("Fill in, as llama.cpp does", (InfillRequest,)),
    "/v1/chat/completions": ("Chat", (ChatRequest,)),
    "/codegeex/v1/chat/completions": ("Chat or fill in, for the CodeGeeX plugin", (PluginRequest,)),
    "/": ("Chat, as MOSS's server does", (MossRequest,)),
    "/v1/events": ("Count a suggestion that Tabby has shown or accepted", ()),
}
_GETS = {
    "/health": "Whether the model is ready",
    "/metrics": "Figures for Prometheus",
    "/v1/models": "The loaded models",
    "/v1/health": "Health, for Tabby",
    "/copilot_internal/v2/token": "A token for Copilot's language server",
    "/copilot_internal/user": "A user for Copilot's language server",
}
_REPLIES = {"200": {"description": "The answer"}, "default": {"description": "An object with an `error`"}}


def openapi_schema(limits: Limits) -> Json:
    shapes = dict.fromkeys(shape for _, shapes in _POSTS.values() for shape in shapes)
    links, defined = models_json_schema(
        [(one, "validation") for one in shapes], ref_template="#/components/schemas/{model}"
    )
    paths: Json = {path: {"get": {"summary": summary, "responses": _REPLIES}} for path, summary in _GETS.items()}
    for path, (summary, bodies) in _POSTS.items():
        schema = {"anyOf": [links[body, "validation"] for body in bodies]} if bodies else {"type": "object"}
        body = {"required": True, "content": {"application/json": {"schema": schema}}}
        engine = {"name": "engine", "in": "path", "required": True, "schema": {"type": "string"}}
        parameters = [engine] if "{engine}" in path else []
        paths[path] = {
            "post": {"summary": summary, "parameters": parameters, "requestBody": body, "responses": _REPLIES}
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Foretype", "version": version("foretype")},
        "paths": paths,
        "security": [{"key": []}, {}],
        "components": {
            "schemas": json.loads(limits.with_values(json.dumps(defined["$defs"]))),
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }
