"""The parts of `bench/all`. `main` lists the modules that are groups of rows."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "peers"))
