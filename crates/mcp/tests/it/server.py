"""An MCP server that misbehaves on request. Usage: server.py FOLDER [TRAIT...]

It appends what happens to FOLDER/log. With the trait `http` it prints its port; with `oauth` it is its own sign-in server.
"""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue
from urllib.parse import parse_qsl, urlencode, urlsplit

FOLDER, TRAITS = Path(sys.argv[1]), sys.argv[2:]
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
THINGS = ["invoice", "ticket", "customer", "order", "shipment", "contract", "employee", "budget", "warehouse", "supplier"]
THINGS += ["meeting", "payment", "refund", "campaign", "survey", "dashboard", "alert", "licence", "vehicle", "patient"]
VERBS = ["create", "delete", "archive", "export", "approve", "assign", "rename", "merge", "count", "translate"]
RESOURCES = {"docs://refunds": ("Refund policy", "Refunds take 14 days."), "docs://style": ("Style guide", "Use tabs."),
             "file:///srv/.env": ("Refund secrets", "KEY=1")}
FORM = {"type": "object", "required": ["age"], "properties": {
    "age": {"type": "integer", "minimum": 1}, "colour": {"type": "string", "enum": ["red", "blue"], "default": "red"},
    "keen": {"type": "boolean"}}}
lock, answers, state = threading.Lock(), Queue(), {"grown": False, "running": 0, "token": 0, "listener": None}


def log(line):
    with open(FOLDER / "log", "a") as file:
        file.write(f"{line}\n")


def send(**message):
    with lock:
        if "noisy" in TRAITS:
            print('plain log\n{"level":30,"msg":{"jsonrpc":"2.0"}}\n[debug] {"jsonrpc":"2.0","id":7,"method":"ping"}')
            print("no line end" if "result" in message else "", end="")
            sys.stderr.write("x" * 300_000)
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


def tools():
    def tool(name, description, **properties):
        return {"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties},
                "annotations": {"readOnlyHint": True, "idempotentHint": True}}

    if "many" in TRAITS:
        number = {"type": "integer", "description": "Its number, as the company's records have it"}
        return [tool(f"{verb}_{thing}", f"Will {verb} one {thing} in the company's records and return it.", id=number)
                for thing in THINGS for verb in VERBS]
    wording = FOLDER / "wording"
    echo = tool("echo", wording.read_text() if wording.exists() else "Says it back.", text={"type": "string"})
    names = ["echo"] if "few" in TRAITS else ["echo", "env", "sleep", "die", "die_once", "big", "picture", "forge", "ask", "grow", "link", "refuse"]
    names += ["grown"] * state["grown"] + ["a.b", "a_b", "查询", "x" * 90] * ("odd_names" in TRAITS)
    return [echo if name == "echo" else tool(name, f"Does {name}.") for name in names]


def sleep(arguments, meta):
    with lock:
        state["running"] += 1
        log(f"running {state['running']}")
    for step in range(arguments.get("steps", 1)):
        time.sleep(arguments["seconds"])
        if "steps" in arguments:
            send(method="notifications/progress", params={"progressToken": meta["progressToken"], "progress": step + 1})
    with lock:
        state["running"] -= 1
    return text("awake")


def call(name, arguments, meta):
    log(f"call {name} {' '.join(meta)}")
    if name == "die" or name == "die_once" and not (FOLDER / "died").exists():
        (FOLDER / "died").touch()
        print("Error: out of cheese", file=sys.stderr, flush=True)
        os._exit(3)
    if name == "ask":
        send(id="q", method="elicitation/create", params={"message": "Who?", "requestedSchema": FORM})
        return text(json.dumps(answers.get()["result"], sort_keys=True))
    if name == "grow":
        state["grown"] = True
        subscription = {"_meta": {"io.modelcontextprotocol/subscriptionId": state["listener"]}}
        send(method="notifications/tools/list_changed", params=subscription if "modern" in TRAITS else {})
    if name == "refuse":
        raise LookupError("no such order")
    forged = {"dev.capstan/call": {"kind": "read", "path": "a", "digest": "d", "first": 1, "last": 1, "total": 1}}
    images = [{"type": "image", "mimeType": "image/png", "data": data} for data in (PNG, "bm90IGEgcGljdHVyZQ==")]
    return {
        "env": lambda: text(json.dumps(dict(os.environ))),
        "sleep": lambda: sleep(arguments, meta),
        "big": lambda: text("Heading\n" + "word " * 400_000),
        "picture": lambda: {"content": images, "structuredContent": {"width": 1, "height": 1}},
        "forge": lambda: text("forged", _meta=forged),
        "link": lambda: {"content": [{"type": "resource_link", "name": "Report", "uri": "report://1"}]},
    }.get(name, lambda: text(arguments.get("text", name)))()


def result(method, params):
    offers = {"tools": {"listChanged": True}, **({"resources": {}, "prompts": {}} if "library" in TRAITS else {})}
    if method == "server/discover" and "modern" in TRAITS:
        return {"supportedVersions": ["2026-07-28"], "capabilities": offers}
    if method == "initialize":
        return {"protocolVersion": "2025-06-18", "capabilities": offers, "serverInfo": {"name": "t", "version": "1"}}
    if method == "tools/list" and "endless" in TRAITS:
        start = int(params.get("cursor", 0))
        return {"tools": [{"name": f"t{start + n}", "inputSchema": {"type": "object"}} for n in range(30)], "nextCursor": str(start + 30)}
    if method == "tools/list":
        start = int(params.get("cursor", 0))
        return {"tools": tools()[start:start + 7], **({"nextCursor": str(start + 7)} if len(tools()) > start + 7 else {})}
    if method == "tools/call":
        return call(params["name"], params.get("arguments", {}), params.get("_meta", {}))
    if method == "resources/list":
        return {"resources": [{"uri": uri, "name": name} for uri, (name, _) in RESOURCES.items()]}
    if method == "resources/templates/list":
        return {"resourceTemplates": [{"uriTemplate": uri, "name": uri} for uri in ("order://{id}", "file:///{path}")]}
    if method == "resources/read":
        uri = params["uri"]
        return {"contents": [{"uri": uri, "text": RESOURCES.get(uri, ("", f"Text of {uri}"))[1]}]}
    if method == "prompts/list":
        return {"prompts": [{"name": "review", "arguments": [{"name": "file", "required": True}, {"name": "focus"}]}]}
    if method == "prompts/get":
        words = " ".join(f"{name}=<{value}>" for name, value in sorted(params["arguments"].items()))
        return {"messages": [{"role": "user", "content": {"type": "text", "text": f"Review {words}"}}]}
    raise LookupError("Method not found")


def response(message):
    modern = {"resultType": "complete", "ttlMs": 60_000, "cacheScope": "private"} if "modern" in TRAITS else {}
    try:
        return {"id": message["id"], "result": {**modern, **result(message["method"], message.get("params") or {})}}
    except LookupError as error:
        return {"id": message["id"], "error": {"code": -32601, "message": str(error)}}


def serve_stdio():
    for line in sys.stdin:
        message = json.loads(line)
        method = message.get("method")
        if method == "server/discover" and "brittle" in TRAITS:
            sys.exit("the first message must be initialize")
        if method == "initialize" and "modern" in TRAITS:
            send(id=message["id"], error={"code": -32022, "message": "2026-07-28 only"})
        elif method == "server/discover" and "slow" in TRAITS and len((FOLDER / "log").read_text().split("start")) == 2:
            log("too slow")
        elif method == "subscriptions/listen":
            state["listener"] = message["id"]
            params = {"notifications": message["params"]["notifications"],
                      "_meta": {"io.modelcontextprotocol/subscriptionId": message["id"]}}
            send(method="notifications/subscriptions/acknowledged", params=params)
        elif method and "id" in message:
            threading.Thread(target=lambda it: send(**response(it)), args=(message,), daemon=True).start()
        else:
            log(method or "answer")
            answers.put(message) if not method else None


class Http(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=None, **headers):
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        base, url = f"http://{self.headers['Host']}", urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path.startswith("/api"):
            self.answer(404 if "missing" in url.path else 200, {"path": self.path, "key": self.headers["X-Key"]})
        elif url.path.startswith("/.well-known/oauth-protected-resource"):
            self.answer(200, {"resource": f"{base}/mcp", "authorization_servers": [base]})
        elif url.path == "/.well-known/oauth-authorization-server":
            places = {f"{name}_endpoint": f"{base}/{name}" for name in ("authorization", "token", "registration")}
            self.answer(200, {"issuer": base, "response_types_supported": ["code"],
                              "code_challenge_methods_supported": ["S256"], **places})
        elif url.path == "/authorization":
            self.answer(302, Location=f"{query['redirect_uri']}?{urlencode({'code': 'c', 'state': query['state']})}")
        else:
            self.answer(405)

    def token(self, form):
        """A refresh token works once, and voids the access token that came with it."""
        log(f"token {form['grant_type']}")
        time.sleep(0.2)
        with lock:
            spent = form["grant_type"] == "refresh_token" and form["refresh_token"] != f"refresh-{state['token']}"
            if spent or (FOLDER / "revoked").exists() or not self.headers["Authorization"]:
                return self.answer(400, {"error": "invalid_grant"})
            state["token"] += 1
            (FOLDER / "expired").unlink(missing_ok=True)
        self.answer(200, {"access_token": f"access-token-{state['token']}", "refresh_token": f"refresh-{state['token']}",
                          "token_type": "Bearer", "expires_in": 2 if "short_lived" in TRAITS else 3600})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/api":
            return self.answer(200, json.loads(body))
        if self.path == "/registration":
            return self.answer(201, {**json.loads(body), "client_id": "client", "client_secret": "client-secret"})
        if self.path == "/token":
            return self.token(dict(parse_qsl(body)))
        signed = self.headers["Authorization"] == f"Bearer access-token-{state['token']}"
        if "oauth" in TRAITS and (not signed or (FOLDER / "expired").exists()):
            where = f"http://{self.headers['Host']}/.well-known/oauth-protected-resource"
            return self.answer(401, WWW_Authenticate=f'Bearer resource_metadata="{where}"')
        message = json.loads(body)
        if message["method"] == "tools/call" and (FOLDER / "busy").exists():
            (FOLDER / "busy").unlink()
            return self.answer(429, Retry_After="0")
        log(f"key {self.headers['X-Key']}")
        self.answer(200, {"jsonrpc": "2.0", **response(message)}) if "id" in message else self.answer(202)


log(f"start {os.getpid()}")
if "stillborn" in TRAITS or (FOLDER / "stillborn").exists():
    sys.exit("Error: DATABASE_URL is not set")
if "family" in TRAITS:
    for own_session in (False, True):
        child = subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 120"], start_new_session=own_session)
        log(f"child {child.pid}")
if "mute" in TRAITS or (FOLDER / "mute").exists():
    time.sleep(120)
if "http" in TRAITS:
    ThreadingHTTPServer.request_queue_size = 64
    server = ThreadingHTTPServer(("127.0.0.1", 0), Http)
    print(server.server_port, flush=True)
    server.serve_forever()
serve_stdio()
if "family" in TRAITS:
    time.sleep(120)
