import subprocess
import sys

import pytest

# The program ends where the library would be loaded, so a fault here cannot start its uploader.
PROGRAM = """
import os, sys

class Watcher:
    def find_spec(self, name, *_):
        if name in ("onnxruntime", "huggingface_hub"):
            print(name, os.environ["ORT_DISABLE_TELEMETRY"], os.environ["HF_HUB_DISABLE_TELEMETRY"], flush=True)
            os._exit(0)

sys.meta_path.insert(0, Watcher())
from adapters.embeddings.onnx import SentenceModel
SentenceModel(sys.argv[1])
"""


@pytest.mark.parametrize(("library", "model"), [("onnxruntime", "."), ("huggingface_hub", "some/model")])
def test_telemetry_is_off_before_a_library_is_loaded_whatever_was_set(tmp_path, monkeypatch, library, model):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "")
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).touch()
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, model], cwd=tmp_path, text=True)
    assert printed.split() == [library, "1", "1"]
