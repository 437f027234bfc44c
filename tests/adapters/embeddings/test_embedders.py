import asyncio
import logging
import shutil
import threading
import time

import numpy as np
import pytest

from adapters.embeddings import local, make_embedder, onnx, remote
from adapters.models.openai import faults
from bot.domain.errors import ModelError
from bot.settings.environment import parse_config
from tests.fakes.fake_openai import FakeOpenAI

TEXTS = ["My dog is ill", "Our puppy needs a vet", "", "tax " * 50_000]


@pytest.fixture
def real_files():
    try:
        return onnx.model_files(local.DEFAULT_MODEL)
    except ModelError as error:
        if "could not be downloaded" in str(error):
            pytest.skip("the model hub cannot be reached")
        raise


def test_off_means_no_embedder():
    assert make_embedder(parse_config({"BACKSCROLL_EMBEDDINGS": "off"})) is None


async def test_a_model_in_a_folder_gives_unit_vectors_for_any_text(tmp_path, real_files):
    for file in real_files[:2]:
        shutil.copy(file, tmp_path)
    embedder = make_embedder(parse_config({"BACKSCROLL_EMBEDDING_MODEL": str(tmp_path)}))
    assert await embedder.load()
    vectors = await embedder.embed(TEXTS)
    assert embedder.problem is None
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-4)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[3] + 0.3
    await embedder.close()


def test_a_vector_is_the_same_in_any_batch_and_stays_near_the_published_models(tmp_path, real_files):
    texts = ["My dog is ill", "The key is 4711", "SELECT ! FROM t", "My dog is ill", "", "When is the meeting today?"]
    (tmp_path / "file").touch()  # No cache can be made here, so the published file runs as it is.
    ours, published = (onnx.SentenceModel(local.DEFAULT_MODEL, tmp_path / name) for name in ("cache", "file"))
    for model in (ours, published):
        assert np.array_equal(model.embed(texts), [model.embed([text])[0] for text in texts])
    assert 0.98 < np.vecdot(ours.embed(texts), published.embed(texts)).mean() < 0.9999


@pytest.mark.parametrize(("files", "cause"), [([], "BACKSCROLL_EMBEDDING_MODEL"), (["model.onnx"], "cannot be run")])
async def test_a_folder_without_a_sound_model_is_named_as_the_problem(tmp_path, files, cause):
    for name in ["tokenizer.json", *files]:
        (tmp_path / name).write_text("broken")
    embedder = local.LocalEmbedder(str(tmp_path))
    assert not await embedder.load()
    assert cause in embedder.problem


async def test_a_hanging_download_holds_up_no_question_and_is_told_once(monkeypatch, caplog, real_files):
    arrived = threading.Event()
    monkeypatch.setattr(onnx, "model_files", lambda _: arrived.wait() and real_files)
    monkeypatch.setattr(local, "MAX_WAIT_SECONDS", 0)
    embedder = local.LocalEmbedder()
    with caplog.at_level(logging.WARNING):
        for _ in range(2):
            with pytest.raises(ModelError):
                await embedder.embed(["hello"], query=True)
            assert not await embedder.load()
    assert len(caplog.records) == 1
    assert "download" in embedder.problem
    monkeypatch.setattr(local, "MAX_WAIT_SECONDS", 60)
    arrived.set()
    assert await embedder.load()
    assert embedder.problem is None


async def test_a_server_embeds_any_text():
    async with FakeOpenAI() as server:
        embedder = make_embedder(parse_config(server.environment() | {"BACKSCROLL_EMBEDDINGS": "openai"}))
        assert await embedder.load()
        assert (await embedder.embed(TEXTS[:3])).shape == (3, 512)
        await embedder.close()


async def test_a_wrong_key_is_named_and_not_quoted():
    async with FakeOpenAI() as server:
        settings = server.environment() | {"BACKSCROLL_EMBEDDINGS": "openai", "OPENAI_API_KEY": "sk-wrong"}
        embedder = make_embedder(parse_config(settings))
        with pytest.raises(ModelError, match="check OPENAI_API_KEY"):
            await embedder.embed(["hello"])
        assert "sk-wrong" not in embedder.problem
        await embedder.close()


async def test_after_a_silent_server_questions_do_not_wait_for_it(monkeypatch):
    monkeypatch.setattr(remote, "QUESTION_SECONDS", 0.3)
    callers = []
    async with await asyncio.start_server(lambda _, writer: callers.append(writer), "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        embedder = make_embedder(parse_config({"OPENAI_BASE_URL": url, "BACKSCROLL_EMBEDDINGS": "openai"}))
        await embedder.load()
        for _ in range(3):
            with pytest.raises(ModelError, match="too long"):
                await embedder.embed(["hello"], query=True)
        assert len(callers) <= 1
        await embedder.close()
        for writer in callers:
            writer.close()


async def test_a_message_does_not_wait_for_a_batch_of_long_texts(real_files):
    embedder = local.LocalEmbedder()
    assert await embedder.load()
    batch = asyncio.create_task(embedder.embed([f"{number} tax " * 120 for number in range(15)] + TEXTS[:1]))
    await asyncio.sleep(0)
    message = await embedder.embed(TEXTS[:1])
    assert not batch.done()
    assert np.array_equal((await batch)[15:], message)
    await embedder.close()


@pytest.mark.parametrize("status", [400, 413, 429])
async def test_a_refused_batch_cuts_only_the_long_text_and_costs_no_question_its_vector(monkeypatch, status):
    async with FakeOpenAI() as server:
        embedder = make_embedder(parse_config(server.environment() | {"BACKSCROLL_EMBEDDINGS": "openai"}))
        post, texts = embedder._server.post, [f"{number} " * 200 for number in range(5)]

        async def limited(path, body, read):
            if len(body["input"]) > 2 or max(map(len, body["input"])) > 1000:
                raise faults.refusal(status, {}, {})
            await post(path, body, read)

        monkeypatch.setattr(embedder._server, "post", limited)
        if status == 429:
            with pytest.raises(ModelError, match="429"):
                await embedder.embed(texts)
        else:
            assert len(await embedder.embed(["tax " * 400, *texts])) == 6
            assert server.embedded == [("tax " * 200).strip(), *map(str.strip, texts)]
        assert len(await embedder.embed(["hello"], query=True)) == 1
        await embedder.close()


async def test_closing_waits_for_a_model_that_is_being_loaded(monkeypatch):
    monkeypatch.setattr(local, "SentenceModel", lambda *_: time.sleep(0.1) or object())
    embedder = local.LocalEmbedder()
    with pytest.raises(ModelError):
        await embedder.embed(["Hello"], query=True)
    await embedder.close()
    assert embedder.problem is None
