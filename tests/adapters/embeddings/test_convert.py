import json
import sys

import httpx2
import huggingface_hub
import numpy as np
import pytest
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

from adapters.embeddings import convert, files
from adapters.embeddings.local import MULTILINGUAL_MODEL, LocalEmbedder
from adapters.embeddings.onnx import SentenceModel
from bot.domain.errors import ModelError
from tests.adapters.embeddings import tiny_bert


@pytest.fixture
def folder(tmp_path):
    tiny_bert.write(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("first_token", [False, True])
def test_vectors_follow_a_plain_forward_pass_and_the_models_settings(tmp_path, first_token):
    weights = tiny_bert.write(tmp_path)
    (tmp_path / files.POOLING).write_text(json.dumps({"pooling_mode_cls_token": first_token}))
    (tmp_path / files.SENTENCE_CONFIG).write_text('{"max_seq_length": 4}')
    states = tiny_bert.forward(weights, [1, 2, 3, 4])
    expected = states[0] if first_token else states.mean(axis=0)
    vectors = SentenceModel(str(tmp_path), tmp_path).embed(["my dog is ill", "my dog is" + " ill" * 99])
    assert (vectors @ expected / np.linalg.norm(expected) > 0.995).all()


def test_a_model_is_converted_once_and_in_another_process(folder, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "adapters.embeddings.bert", None)  # Importing it here fails.
    SentenceModel(str(folder), tmp_path)
    monkeypatch.delattr(convert, "_convert_in_child")
    SentenceModel(str(folder), tmp_path)


def test_a_cut_file_leaves_nothing_in_the_cache(folder, tmp_path):
    (file := folder / "model.safetensors").write_bytes(file.read_bytes()[:-999])
    with pytest.raises(ModelError, match="damaged"):
        SentenceModel(str(folder), tmp_path)
    assert not any(path.is_dir() for path in (tmp_path / "models").iterdir())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (files.CONFIG, tiny_bert.CONFIG | {"model_type": "xlm-roberta"}),
        (files.MODULES, [{"type": "sentence_transformers.models.Dense"}]),
        (files.POOLING, {"pooling_mode_max_tokens": True}),
    ],
)
def test_a_model_that_would_give_wrong_vectors_is_refused(folder, tmp_path, name, content):
    (folder / name).write_text(json.dumps(content))
    with pytest.raises(ModelError, match="cannot be converted"):
        SentenceModel(str(folder), tmp_path)


def test_the_makers_own_onnx_file_comes_first(folder):
    (folder / "model.onnx").touch()
    assert files.model_files(str(folder))[0].name == "model.onnx"


async def test_a_lost_connection_is_not_taken_for_a_missing_file(folder, tmp_path, monkeypatch):
    def download(_, name):
        if name == files.POOLING:
            raise LocalEntryNotFoundError("no connection")
        return folder / name

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    embedder = LocalEmbedder("maker/tiny", tmp_path)
    assert not await embedder.load()
    assert "could not be downloaded" in embedder.problem


@pytest.mark.parametrize("status", [403, 404])
def test_a_mirror_may_lack_an_optional_file(folder, monkeypatch, status):
    def download(_, name):
        if (folder / name).is_file():
            return folder / name
        response = httpx2.Response(status, request=httpx2.Request("HEAD", "http://127.0.0.1/"))
        raise LocalEntryNotFoundError("not found") from HfHubHTTPError("refused", response=response)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert files.model_files("maker/tiny")[0].name == "model.safetensors"


def test_both_names_share_vectors_that_the_default_does_not():
    assert LocalEmbedder("multilingual").name == LocalEmbedder(MULTILINGUAL_MODEL).name != LocalEmbedder().name
