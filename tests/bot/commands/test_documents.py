"""Sources are added, listed, refreshed and removed, in chat and at the command line."""

import pytest

from bot.documents import sources
from bot.documents.job import read_now
from bot.domain import limits
from bot.domain.commands import Call
from bot.domain.errors import InputError
from bot.domain.messages import Attachment
from tests.fakes.driver import canary, fact
from tests.fakes.fake_site import FakeSite, page
from tests.fakes.operator import command
from tests.fakes.rig import ADA, GENERAL, MINA, RANDOM, Rig


@pytest.fixture
async def site():
    async with FakeSite() as site:
        site.pages["/docs/"] = page("Gym", {"Lockers": "The locker code is quokka."}, ("bad.pdf",))
        site.pages["/docs/bad.pdf"] = b"%PDF-1.4 broken"
        yield site


@pytest.fixture
async def rig(site):
    async with Rig(private_hosts=site.host) as rig:
        yield rig


async def told(rig, words, place=GENERAL, by=ADA):
    return (await rig.command(words, place, by)).text


async def read_all(rig):
    return [await read_now(rig.core, source) for source in await rig.store.documents.all()]


async def attach(rig, name, data, size=0):
    async def read():
        return data

    file = Attachment(name, "", size or len(data), read)
    return (await rig.service.command(Call(GENERAL, ADA, True, "/knowledge add", attachments=(file,)))).text


async def test_a_site_is_added_listed_cited_and_removed(rig, site):
    assert "only an admin" in await told(rig, f"/knowledge add {site.url}/docs/", by=MINA)
    assert "source 1" in await told(rig, f"/knowledge add <{site.url}/docs/>.")
    assert "being read" in await told(rig, "/knowledge list")
    await read_all(rig)
    assert "1 page, last read" in await told(rig, "/knowledge list", by=MINA)
    assert "bad.pdf" in await told(rig, "/knowledge list 1")
    assert "source 1" in await told(rig, f"/knowledge add {site.host}/docs")
    assert "answer 2" in await told(rig, "/knowledge answer Which door? | The red one.")
    assert "1 page of documents" in await told(rig, "show", by=MINA)
    assert "0 messages and 1 official answer and 1 source" in await told(rig, "wipe server")
    assert "source" not in await told(rig, "wipe channel")

    for reply, line in (("Noted.", "**Documents** (1)\n- "), ("See [1].", "reply** (1)\n- [1] ")):
        rig.model.reply = lambda request, reply=reply: reply
        await rig.ask("What is the locker code?")
        assert f"{line}[Gym › Lockers]({site.url}/docs/#lockers)" in await told(rig, "why")
    assert "Erased source 1" in await told(rig, f"/knowledge remove {site.host}/docs/index.html")
    assert "quokka" not in await rig.ask("What is the locker code?", RANDOM)
    audit = await told(rig, "audit")
    assert "add a source (number 1)" in audit and "remove a source (number 1)" in audit


async def test_an_address_that_cannot_be_read_is_refused_with_its_cause(rig, site):
    async with FakeSite() as unlisted:
        assert "private address" in await told(rig, f"/knowledge add {unlisted.url}")
    assert "404" in await told(rig, f"/knowledge add {site.url}/nothing/")
    assert "password" in (refused := await told(rig, f"/knowledge add http://a:hunter@{site.host}/"))
    assert "hunter" not in refused and not unlisted.requested and not await rig.store.documents.all()


async def test_a_channels_source_cannot_be_seen_or_named_elsewhere(rig, site):
    await told(rig, f"/knowledge add {site.url}/docs/ channel")
    for words in ("list", "list 1", "refresh", "refresh 1", "remove 1", f"remove {site.url}/docs/"):
        assert site.host not in await told(rig, f"/knowledge {words}", RANDOM)
    assert site.host in await told(rig, "/knowledge refresh 1")


async def test_a_file_replaces_its_namesake_unless_it_cannot_be_read(rig):
    assert "source 1" in await attach(rig, "gym.md", b"# Gym\nThe locker code is wombat.")
    assert "source 1" in await attach(rig, "gym.md", b"# Gym\nThe locker code is quokka.")
    assert " MB" in await attach(rig, "gym.md", b"", limits.DOCUMENT_FILE_BYTES + 1)
    prompt = await rig.ask("What is the locker code?")
    assert "quokka" in prompt and "wombat" not in prompt
    assert "same name" in await told(rig, "/knowledge refresh")
    assert "Erased source 1" in await told(rig, "/knowledge remove gym.md")


async def test_chat_never_shows_the_operators_paths(rig, tmp_path):
    await sources.add(rig.core, GENERAL.server, str(tmp_path / "hush"), "operator", local=True)
    assert (await read_all(rig))[0].fault
    for words in ("list", "list 1", "list hush", "refresh", "remove 1"):
        assert "hush" not in await told(rig, f"/knowledge {words}")


async def test_the_operator_is_told_what_could_not_be_read(tmp_path, capsys):
    async def run(*words):
        return await command(tmp_path / "db", "knowledge", *words, "--session", "demo"), capsys.readouterr().out

    (folder := tmp_path / "manual").mkdir()
    (folder / "bad\x1b.pdf").write_bytes(b"%PDF-1.4 broken")
    assert (await run("add", folder))[0] == 1 and "no documents" in (await run("list"))[1]
    (folder / "gym.md").write_text("# Gym\nThe locker code is quokka.")
    status, printed = await run("add", folder)
    assert status == 0 and "1 page" in printed and ".pdf: " in printed and "\x1b" not in printed
    folder.rename(tmp_path / "moved")
    assert (await run("refresh"))[0] == 1 and "1 page" in (await run("list"))[1]
    assert "Erased source" in (await run("remove", folder))[1]
    with pytest.raises(InputError, match="no file or folder"):
        await run("add", folder)


async def test_a_file_is_attached_on_each_platform(chat):
    fake, (typed, uploaded) = chat.platform, (canary() for _ in range(2))
    await chat.start()
    wire = fake.attached("@everyone <!channel>.md", "text/markdown", fact(typed).encode())
    fake.say(chat.general, chat.ada, "!knowledge add", "bot", wire=wire)
    answer = await chat.until(lambda: next((post for post in fake.posts if "source 1" in post.text), None), "an answer")
    assert not answer.pings and await chat.recalls(chat.thread(chat.random)) == {typed}
    if fake.name == "discord":
        fake.upload(chat.general, chat.ada, "knowledge", "add", fake.attachment("b.md", fact(uploaded).encode()))
        await chat.until(lambda: chat.bot.stores(uploaded), "the uploaded file")
