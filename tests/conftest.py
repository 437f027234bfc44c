import os
import sys
from pathlib import Path

pytest_plugins = ["tests.fakes.plugin", "tests.fakes.postgres"]

os.environ.setdefault("BACKSCROLL_BIN", str(Path(sys.executable).with_name("backscroll")))
