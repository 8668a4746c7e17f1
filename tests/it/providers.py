"""A server for one provider's format that plays one whole task, and rejects the requests that the provider would.

Usage: providers.py FORMAT. It prints its port, then one JSON line for each request.
"""

import base64
import hashlib
import json
import re
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FORMAT = sys.argv[1]
MOST_OUTPUT = 2048


def edit(old, new):
    return ("edit_file", {"path": "calc.py", "old_text": old, "new_text": new})


def read(path, **more):
    return ("read_file", {"path": path, **more})


# A reply is its text and its calls. `None` never answers, so that the task can be killed there.
WHOLE = [
    ("", [read("calc.py"), read("test_calc.py"), read("missing.py")]),
    ("\n", [("no such.tool", {}), ("run_command", {"command": "true"})]),
    ("I will multiply.", [edit("a - b", "a * b")]),
    ("Done.", []),
    None,
    *[("Reading.", [read("big.txt", start_line=line)]) for line in range(1, 7)],
    ("", [edit("a * b", "a ** b")]),
    None,
]
ENDING = [("", [edit("a ** b", "a + b")]), ("Done.", [])]
SCRIPT = iter(ENDING if "--ending" in sys.argv else WHOLE)
signatures = set()


def sign(seed):
    signature = base64.b64encode(hashlib.sha512(f"{FORMAT} {sys.argv} {seed}".encode()).digest() * 4).decode()
    signatures.add(signature)
    return signature


def check_turns(turns, alternate):
    """A turn is its role, and the calls that it makes or answers."""
    assert turns[0][0] == "user" and turns[-1][0] != "assistant", "the user must speak first and last"
    waiting = []
    for (role, calls), before in zip(turns, [None] + [role for role, _ in turns]):
        assert not (alternate and role == before != "tool"), "roles must alternate"
        if role == "assistant":
            assert not waiting, "a call lacks its result"
            waiting = list(calls)
        else:
            assert waiting[: len(calls)] == calls, "a result lacks its call"
            waiting = waiting[len(calls) :]
            assert role == "tool" or not waiting, "results must follow their calls"
    assert not waiting, "a call lacks its result"


def check_name(name):
    assert re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name), "invalid name"


def check_tools(tools, key):
    for tool in tools:
        check_name(tool["name"])
        schema = tool[key]
        assert schema["type"] == "object" and not {"anyOf", "oneOf", "allOf"} & set(schema), "invalid schema"
        assert set(schema.get("required", [])) <= set(schema["properties"]), "unknown required property"


def check_limit(name, limit):
    assert limit <= MOST_OUTPUT, f"{name} must be at most {MOST_OUTPUT}"


def anthropic(body):
    check_limit("max_tokens", body["max_tokens"])
    check_tools(body["tools"], "input_schema")
    assert json.dumps(body).count('"cache_control"') <= 4, "too many cache markers"
    turns = []
    for place, message in enumerate(body["messages"]):
        blocks = message["content"]
        kinds = [block["type"] for block in blocks]
        assert blocks and "tool_result" not in kinds[kinds.count("tool_result") :], "results must come first"
        for block in blocks:
            assert block.get("text", "x").strip() and block.get("content", "x"), "empty block"
            check_name(block.get("name", "x"))
            if block["type"] == "thinking":
                assert block["signature"] == sign([body["system"], body["messages"][:place]]), "invalid signature"
        calls = [block.get("id") or block["tool_use_id"] for block in blocks if block["type"].startswith("tool_")]
        turns.append((message["role"], calls))
    check_turns(turns, True)
    text, calls, ids = yield
    yield {"type": "message_start", "message": {"usage": {"input_tokens": size(body)}}}
    blocks = [({"type": "thinking"}, {"thinking": "Hm.", "signature": sign([body["system"], body["messages"]])})]
    blocks += [({"type": "text", "text": ""}, {"text": text})] * bool(text)
    for id, (name, arguments) in zip(ids, calls):
        blocks.append(({"type": "tool_use", "id": id, "name": name}, {"partial_json": json.dumps(arguments)}))
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 50}}
    yield {"type": "message_stop"}


def gemini(body):
    check_limit("maxOutputTokens", body["generationConfig"]["maxOutputTokens"])
    check_tools(body["tools"][0]["functionDeclarations"], "parametersJsonSchema")
    turns = []
    for content in body["contents"]:
        parts = content["parts"]
        assert parts and all(part.get("text", "x") for part in parts), "empty part"
        calls = [part for part in parts if "functionCall" in part]
        results = [part["functionResponse"] for part in parts if "functionResponse" in part]
        assert len(results) in (0, len(parts)), "responses must stand alone"
        known = signatures | {"skip_thought_signature_validator"}
        assert not calls or calls[0].get("thoughtSignature") in known, "invalid signature"
        names = [call["name"] for call in [part["functionCall"] for part in calls] + results]
        assert not calls or turns[-1][0] == "user", "a call must come straight after a user turn"
        turns.append(("assistant" if content["role"] == "model" else "user", names))
    check_turns(turns, False)
    text, calls, ids = yield
    parts = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in calls] or [{"text": ""}]
    parts[0]["thoughtSignature"] = sign(ids[0])
    yield {"candidates": [{"content": {"parts": [{"text": "Hm.", "thought": True}, {"text": text}]}}]}
    usage = {"promptTokenCount": size(body), "candidatesTokenCount": 50}
    yield {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}], "usageMetadata": usage}


def responses(body):
    check_limit("max_output_tokens", body["max_output_tokens"])
    check_tools(body["tools"], "parameters")
    assert all(tool["strict"] is False for tool in body["tools"]), "a strict schema must be closed"
    turns, reasoned = [], False
    for item, after in zip(body["input"], body["input"][1:] + [{}]):
        calls = [item["call_id"]] if "call_id" in item else []
        role = "tool" if "output" in item else item.get("role", "assistant")
        check_name(item.get("name", "x"))
        if item["type"] == "reasoning":
            assert item["encrypted_content"] == sign(item["id"]), "invalid signature"
            assert "id" in after, "reasoning lacks the item that followed it"
        reasoned = role == "assistant" and (reasoned or item["type"] == "reasoning")
        assert reasoned or "id" not in item, "an item lacks its reasoning"
        if role == "assistant" and turns[-1][0] == role:
            calls = turns.pop()[1] + calls
        turns.append((role, calls))
    check_turns(turns, False)
    text, calls, ids = yield
    items = [{"type": "reasoning", "id": f"rs_{ids[0]}", "summary": [], "encrypted_content": sign(f"rs_{ids[0]}")}]
    items += [{"type": "message", "id": f"msg_{ids[0]}", "content": [{"text": text}]}] * bool(text)
    for id, (name, arguments) in zip(ids, calls):
        call = {"name": name, "arguments": json.dumps(arguments)}
        items.append({"type": "function_call", "id": f"fc_{id}", "call_id": id, **call})
    for index, item in enumerate(items):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": {"usage": {"input_tokens": size(body), "output_tokens": 50}}}


def chat(body):
    limit = "max_completion_tokens" if FORMAT == "azure" else "max_tokens"
    check_limit(limit, body[limit])
    assert ("tools" in body) != (FORMAT == "text"), "tools"
    check_tools([tool["function"] for tool in body.get("tools", [])], "parameters")
    turns = []
    for message in body["messages"][1:]:
        calls = [call["id"] for call in message.get("tool_calls", [])]
        assert calls or message["content"].strip(), "empty message"
        assert not (calls and FORMAT == "deepseek") or "reasoning_content" in message, "missing reasoning_content"
        assert FORMAT != "mistral" or all(re.fullmatch("[A-Za-z0-9]{9}", id) for id in calls), "invalid id"
        if turns and turns[-1][0] == "tool":
            assert (FORMAT, message["role"]) != ("mistral", "user"), "a user message follows a result"
        turns.append((message["role"], [message["tool_call_id"]] if message["role"] == "tool" else calls))
    check_turns(turns, FORMAT != "azure")
    text, calls, ids = yield
    if FORMAT == "text":
        text += "".join(f"<tool_call>{json.dumps({'name': n, 'arguments': a})}</tool_call>" for n, a in calls)
        calls = []
    yield {"choices": [{"delta": {"content": text, "reasoning_content": "Hm." * (FORMAT == "deepseek")}}]}
    for index, (id, (name, arguments)) in enumerate(zip(ids, calls)):
        call = {"index": index, "id": id, "function": {"name": name, "arguments": json.dumps(arguments)}}
        yield {"choices": [{"delta": {"tool_calls": [call]}}]}
    yield {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": size(body), "completion_tokens": 50}}


def ollama(body):
    assert size(body) <= body["options"]["num_ctx"], "the input length exceeds the context length"
    check_tools([tool["function"] for tool in body["tools"]], "parameters")
    turns = []
    for message in body["messages"][1:]:
        calls = [call["function"] for call in message.get("tool_calls", [])]
        assert all(isinstance(call["arguments"], dict) for call in calls), "arguments must be an object"
        names = [message["tool_name"]] if message["role"] == "tool" else [call["name"] for call in calls]
        turns.append((message["role"], names))
    check_turns(turns, False)
    text, calls, _ = yield
    calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in calls]
    yield {"message": {"thinking": "Hm.", "content": text, "tool_calls": calls}}
    yield {"done": True, "prompt_eval_count": size(body), "eval_count": 50}


def size(body):
    return len(json.dumps(body)) // 4


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/api/show":
            return self.answer(200, "application/json", json.dumps({"capabilities": ["tools"]}))
        play = {"anthropic": anthropic, "gemini": gemini, "responses": responses, "ollama": ollama}.get(FORMAT, chat)
        events = play(body)
        try:
            next(events)
        except (AssertionError, KeyError) as error:
            print(json.dumps({"rejected": repr(error)}), flush=True)
            return self.answer(400, "application/json", json.dumps({"error": {"message": str(error)}}))
        reply = next(SCRIPT)
        print(json.dumps({"path": self.path, "body": body, "stalls": reply is None}), flush=True)
        if reply is None:
            return time.sleep(600)
        events = [events.send((*reply, [f"call_{time.monotonic_ns()}{n}" for n in range(3)])), *events]
        kind, frame = ("application/x-ndjson", "{}\n") if FORMAT == "ollama" else ("text/event-stream", "data: {}\n\n")
        self.answer(200, kind, "".join(frame.format(json.dumps(event)) for event in events))

    def answer(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
