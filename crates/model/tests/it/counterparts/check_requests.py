"""Checks request bodies against the types that the providers' own SDKs publish.

Reads a JSON list of [provider, body] on standard input, and prints how many passed.
"""

import collections.abc
import json
import sys
import types
import typing

import ollama._types
import typing_extensions
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import types as genai
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming


def problem(value, kind, where):
    """Why `value` is not a `kind`, or None. Pydantic would skip iterables and let unknown keys pass."""
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Annotated, typing_extensions.Required, typing_extensions.NotRequired):
        return problem(value, args[0], where)
    if origin in (typing.Union, types.UnionType):
        problems = [problem(value, choice, where) for choice in args]
        return max(problems, key=len) if all(problems) else None
    if origin in (typing.Literal, typing_extensions.Literal):
        return None if value in args else f"{where}: {value!r} is not allowed"
    if typing_extensions.is_typeddict(kind):
        return fields_problem(value, kind, where)
    if origin in (list, collections.abc.Iterable) or getattr(origin, "__name__", "") in ("Sequence", "SequenceNotStr"):
        if not isinstance(value, list):
            return f"{where}: not a list"
        return first(problem(item, args[0], f"{where}[{at}]") for at, item in enumerate(value))
    return None if isinstance(value, origin or kind) else f"{where}: not a {kind}"


def fields_problem(value, kind, where):
    if not isinstance(value, dict):
        return f"{where}: not an object"
    fields = typing_extensions.get_type_hints(kind, include_extras=True)
    required = {name for name, field in fields.items() if typing.get_origin(field) is typing_extensions.Required}
    if wrong := (required - value.keys()) | (value.keys() - fields.keys()):
        return f"{where}: missing or unknown {sorted(wrong)}"
    return first(problem(item, fields[name], f"{where}.{name}") for name, item in value.items())


def first(problems):
    return next(filter(None, problems), None)


def gemini(body):
    models = {"systemInstruction": genai.Content, "contents": genai.Content, "tools": genai.Tool, "generationConfig": genai.GenerationConfig}
    for name, value in body.items():
        for item in value if isinstance(value, list) else [value]:
            models[name].model_validate_json(json.dumps(item))


def ollama_chat(body):
    ollama._types.ChatRequest.model_validate({**body, "messages": []})
    for message in body["messages"]:
        assert message.keys() <= ollama.Message.model_fields.keys(), message
        ollama.Message.model_validate({**message, "images": [{"value": image} for image in message.get("images", [])]})


CHECKS = {
    "compatible": lambda body: problem(body, CompletionCreateParamsStreaming, "chat"),
    "openai": lambda body: problem(body, ResponseCreateParamsStreaming, "responses"),
    "anthropic": lambda body: problem(body, MessageCreateParamsStreaming, "messages"),
    "gemini": gemini,
    "ollama": ollama_chat,
}

requests = json.load(sys.stdin)
for provider, body in requests:
    if why := CHECKS[provider](body):
        sys.exit(f"{why}\n{json.dumps(body)}")
print(len(requests))
