import os
import socket
import sys
from pathlib import Path

import pytest

pytest_plugins = ["tests.fakes.plugin", "tests.fakes.postgres"]

os.environ.setdefault("BACKSCROLL_BIN", str(Path(sys.executable).with_name("backscroll")))


def pytest_addoption(parser):
    parser.addoption(
        "--exact-counts", action="store_true", help="run only the tests that need tiktoken's vocabulary, and skip none"
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("--exact-counts"):
        config.hook.pytest_deselected(items=[item for item in items if "vocabulary" not in item.fixturenames])
        items[:] = [item for item in items if "vocabulary" in item.fixturenames]


@pytest.fixture
def no_download(monkeypatch):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{dead.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture
def vocabulary(request, no_download):
    """For tests about exact counts. Every other test must pass on estimates too."""
    import tiktoken

    try:
        for name in ("o200k_base", "cl100k_base"):
            tiktoken.get_encoding(name)
    except OSError:
        stop = pytest.fail if request.config.getoption("--exact-counts") else pytest.skip
        stop("exact counts need tiktoken's vocabulary: set TIKTOKEN_CACHE_DIR to what .ci/tiktoken-cache prints")
