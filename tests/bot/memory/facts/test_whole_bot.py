"""The knowledge graph in a running bot."""

import asyncio
import json
import os
import subprocess

import pytest

from tests.fakes.driver import canary
from tests.fakes.fake_openai import Script


def extracts(chat, *pairs):
    """The model gives these for every batch; only those that a batch bears out are kept."""
    facts = [{"subject": "I", "relation": relation, "object": value} for relation, value in pairs]
    chat.model.background_script = Script(json.dumps({"facts": facts}))


async def facts_with(chat, place, wanted, **options):
    for _ in range(40):
        if wanted in (answer := await chat.command(place, "facts", by=chat.mina, **options)).text:
            return answer
        await asyncio.sleep(0.5)
    pytest.fail(f"facts never showed {wanted}: {answer.text}")


async def test_facts_shows_the_present_home_with_its_link_and_a_deletion_brings_back_the_last(chat):
    old, new = canary(), canary()
    extracts(chat, ("live in", old), ("moved to", new))
    await chat.start(strategy="graph")
    place = chat.session()
    await chat.ask(place, f"I live in {old}")
    moved = (await chat.ask(place, f"I moved to {new}")).message
    answer = await facts_with(chat, chat.general, f"superseded: lives in {old}", text="mina")
    assert f"lives in {new}" in answer.text
    assert chat.platform.link(moved) in answer.text
    assert f"(Mina, lives in, {new})" in (await chat.ask(place, "Where does Mina live?", by=chat.joon)).call.prompt
    chat.platform.delete(moved)
    await chat.erased(new)
    assert "superseded" not in (await facts_with(chat, chat.general, old)).text


async def test_a_fact_from_a_dm_is_in_no_public_profile_or_answer(chat):
    extracts(chat, ("works at", secret := canary()))
    await chat.start(strategy="entity", reach="server")
    dm = chat.platform.dm(chat.mina)
    await chat.ask(dm, f"I work at {secret}")
    await facts_with(chat, dm, secret)
    assert f"About Mina: works at {secret}" in (await chat.ask(dm, "Where do I work?")).call.prompt
    assert secret not in (await chat.ask(chat.session(), "Where do I work?")).call.prompt
    assert "no facts" in (await chat.command(chat.general, "facts", by=chat.mina)).text


@pytest.mark.only("discord")
async def test_a_larger_graph_comes_with_a_picture(chat):
    likes = ["tea", "jazz", "chess", "rain"]
    extracts(chat, *(("likes", thing) for thing in likes))
    await chat.start(strategy="graph")
    await chat.ask(chat.session(), f"I like {', '.join(likes)}")
    await facts_with(chat, chat.general, "likes rain")
    await chat.until(lambda: any("PNG" in file for post in chat.platform.posts for file in post.files), "a picture")


@pytest.mark.slow
def test_the_embedded_model_learns_where_mina_lives_now(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
    environment |= {"BACKSCROLL_DATABASE": "db", "BACKSCROLL_EMBEDDINGS": "off", "BACKSCROLL_DEFAULT_STRATEGY": "graph"}

    def run(*arguments, typed):
        command = [os.environ["BACKSCROLL_BIN"], *arguments, "--session", "home"]
        return subprocess.run(command, cwd=tmp_path, env=environment, input=typed, capture_output=True, text=True)

    # Imported, since replies would take the model as long again.
    said = enumerate(["My name is Mina", "I live in Ilsan", "I moved to Busan"], 1_700_000_000)
    run("import", "-", typed=json.dumps([{"author": "User", "text": text, "time": time} for time, text in said]))
    done = run("chat", typed="/memory facts Mina\n")
    if "could not be downloaded" in done.stderr:
        pytest.skip("the model hub cannot be reached")
    assert "- lives in Busan" in done.stdout, done
    assert "- superseded: lives in Ilsan" in done.stdout
