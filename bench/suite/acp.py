"""Times what an editor asks of `capstan acp`."""

import rpc

import bench

from .desk import RUNS, Desk, capstan, is_read
from .rows import Figure, clocked, middle


class Editor(rpc.Client):
    def __init__(self, desk: Desk) -> None:
        super().__init__(capstan("acp", "--auto", *desk.model()), desk.trial.repo, desk.trial.environment())
        self.call("initialize", {"protocolVersion": 1, "clientCapabilities": {}})
        self.place: bench.Json = {"cwd": str(desk.trial.repo), "mcpServers": []}

    def reads_shown(self) -> int:
        return sum(is_read(notice.decode()) for notice in self.notices)


def load(desk: Desk, task: str, reads: int) -> Figure:
    def once() -> Figure:
        with Editor(desk) as editor:

            def replay() -> bool:
                editor.call("session/load", editor.place | {"sessionId": task})
                return editor.reads_shown() == reads

            return clocked(replay, "session/load")

    return middle(once() for _ in range(RUNS))


def sessions(desk: Desk) -> Figure:
    with Editor(desk) as editor:
        return middle(clocked(lambda: editor.call("session/list", editor.place)["sessions"], "session/list") for _ in range(RUNS))


def prompt(desk: Desk, reads: int) -> bool:
    """A whole session, from the start of the program to its end."""
    with Editor(desk) as editor:
        session = editor.call("session/new", editor.place)["sessionId"]
        ended = editor.call("session/prompt", {"sessionId": session, "prompt": [{"type": "text", "text": bench.PROMPT}]})
        return ended["stopReason"] == "end_turn" and editor.reads_shown() == reads
