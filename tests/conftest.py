import gc
import os
import socket
import sys
from pathlib import Path

import pytest

pytest_plugins = ["tests.fakes.plugin", "tests.fakes.postgres"]

os.environ.setdefault("BACKSCROLL_BIN", str(Path(sys.executable).with_name("backscroll")))
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's idle threads spin

# Or every worker and every subprocess would compile the SDKs anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
gc.set_threshold(20_000)  # by default, the collector walks the SDKs' objects again and again


def pytest_addoption(parser):
    parser.addoption(
        "--exact-counts", action="store_true", help="run only the tests that need tiktoken's vocabulary, and skip none"
    )


def pytest_xdist_auto_num_workers(config):
    """Two workers a core, since many tests wait. None for one file or test, or when output is wanted as it comes."""
    one_file = len(config.args) == 1 and ".py" in config.args[0]
    if one_file or config.getoption("capture") == "no" or config.getoption("--exact-counts"):
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(2 * cores, 8)


def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):  # so that no worker is left with a long test at the end
        items.sort(key=lambda item: (not item.get_closest_marker("slow"), "chat" not in item.fixturenames))
    if config.getoption("--exact-counts"):
        config.hook.pytest_deselected(items=[item for item in items if "vocabulary" not in item.fixturenames])
        items[:] = [item for item in items if "vocabulary" in item.fixturenames]


def pytest_collection_finish():
    gc.freeze()  # what has been imported is never garbage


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
