"""Plays one scenario of the MCP conformance suite as a user of Capstan would. Usage: conformance.py URL

It only writes settings and types commands: all that reaches the scenario's server comes from Capstan or the browser.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
BROWSER = shlex.join([sys.executable, "-c", "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"])
SAMPLES = {"number": 2, "integer": 2, "boolean": True, "object": {}, "array": []}
logins_left = 3


def capstan(*words):
    """Runs a command, and again after each login that it asks for."""
    global logins_left
    environment = {"PATH": os.environ["PATH"], "HOME": home, "CAPSTAN_HOME": home, "BROWSER": BROWSER}
    ran = subprocess.run([os.environ["CAPSTAN"], *words, "--json"], cwd=project, env=environment, text=True,
                         stdin=subprocess.DEVNULL, capture_output=True, check=False)
    print(words, ran.stdout[-400:], ran.stderr, file=sys.stderr)
    if "capstan mcp login" in ran.stdout + ran.stderr and logins_left:
        logins_left -= 1
        if not capstan("mcp", "login", "suite"):
            sys.exit("the login was refused")
        return capstan(*words)
    return [json.loads(line) for line in ran.stdout.splitlines()]


def sample(schema):
    properties = schema.get("properties", {})
    return {name: SAMPLES.get(properties.get(name, {}).get("type"), "text") for name in schema.get("required", [])}


with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as project:
    oauth = {key: CONTEXT[key] for key in ("client_id", "client_secret") if key in CONTEXT}
    if SCENARIO == "auth/basic-cimd":
        oauth["client_metadata_url"] = "https://conformance-test.local/client-metadata.json"
    Path(home, "mcp.json").write_text(json.dumps({"mcpServers": {"suite": {"url": sys.argv[-1], "oauth": oauth}}}))
    tools = [tool for tool in capstan("tools") if tool["server"] == "suite"]
    calls = [(tool["tool"], sample(tool["schema"])) for tool in tools]
    if "toolCalls" in CONTEXT:
        calls = [("suite__" + call["name"], call["arguments"]) for call in CONTEXT["toolCalls"]]
    if SCENARIO == "json-schema-2020-12-preservation":
        echo, focal = sorted(tools, key=lambda tool: "echo" not in tool["tool"])
        calls = [(echo["tool"], {"schema": focal["schema"]})]
    for name, arguments in calls:
        capstan("mcp", "call", name, json.dumps(arguments), "--defaults")
