#!/usr/bin/env python3
"""Prints the licences of the crates in Capstan's binary. Arguments choose features, as for Cargo."""

from __future__ import annotations

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

NOTICE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)


def cargo(*words: str) -> str:
    return subprocess.run(["cargo", *words, "--locked", *sys.argv[1:]], check=True, stdout=subprocess.PIPE, text=True).stdout


def linked() -> list[dict[str, Any]]:
    """Other people's packages. Only the tree knows which are linked, and only the metadata where they lie."""
    tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none", "--color=never")
    names = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    packages = json.loads(cargo("metadata", "--format-version=1", "--filter-platform=host-tuple"))["packages"]
    return [package for package in packages if package["source"] and (package["name"], package["version"]) in names]


def main() -> None:
    holders = defaultdict(list)
    print("Capstan is built with these crates. The notices that they carry follow.\n")
    for package in linked():
        print(package["name"], package["version"], f"({package['license']})", package["repository"] or "")
        # Folders too: a crate that bundles a C library keeps that library's licence beside it.
        for path in sorted(Path(package["manifest_path"]).parent.rglob("*")):
            if NOTICE.match(path.name) and path.is_file() and path.suffix != ".rs":
                holders[path.read_text("utf-8", "replace").strip()].append(package["name"])
    for text, names in holders.items():
        print(f"\n{'=' * 79}\n{', '.join(sorted(set(names)))}\n\n{text}")


if __name__ == "__main__":
    main()
