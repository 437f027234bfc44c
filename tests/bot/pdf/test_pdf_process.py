import asyncio
import subprocess
import sys
import zlib

import pytest

from bot.domain import limits
from bot.pdf import process
from bot.pdf.process import UnreadPdfError, extract_pages
from tests.bot.pdf.pdfs import lines, pdf, stream

ENDLESS = "import time; time.sleep(600)"


@pytest.fixture
def children(monkeypatch):
    """Each process that was started, with how many were running then."""
    started, start = {}, asyncio.create_subprocess_exec

    async def noting(*command, **options):
        child = await start(*command, **options)
        started[child] = 1 + sum(other.returncode is None for other in started)
        return child

    monkeypatch.setattr(asyncio, "create_subprocess_exec", noting)
    return started


@pytest.fixture
def run_instead(tmp_path, monkeypatch):
    def write(source):
        (tmp_path / "program.py").write_text(f"def main(*_): {source}")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr(process, "_PROGRAM", "program")

    return write


async def test_the_time_limit_ends_the_process(children, run_instead, monkeypatch):
    run_instead(ENDLESS)
    monkeypatch.setattr(limits, "PDF_SECONDS", 0.2)
    with pytest.raises(UnreadPdfError, match="took more than"):
        await extract_pages(bytes(1_000_000), 100)
    assert [bool(child.returncode) for child in children] == [True]


async def test_cancelling_ends_the_process(children, run_instead):
    run_instead(ENDLESS)
    task = asyncio.create_task(extract_pages(bytes(1_000_000), 100))
    while not (children or task.done()):
        await asyncio.sleep(0.01)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() and [bool(child.returncode) for child in children] == [True]


async def test_only_two_are_read_at_once(children):
    found = await asyncio.gather(*(extract_pages(pdf(f"file {number}"), 100) for number in range(5)))
    assert [pages.texts for pages in found] == [[f"file {number}"] for number in range(5)]
    assert max(children.values()) <= 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
async def test_a_small_file_that_unpacks_past_the_memory_limit_is_unread(monkeypatch):
    monkeypatch.setattr(limits, "PDF_MEMORY_BYTES", 150_000_000)
    packer = zlib.compressobj(1)
    packed = b"".join(map(packer.compress, [b" " * 1_000_000] * 160)) + packer.compress(lines("end")) + packer.flush()
    data = pdf("", more=[stream(packed, b"/Filter /FlateDecode")]).replace(b"/Contents 6", b"/Contents 4")
    with pytest.raises(UnreadPdfError, match="too much memory"):
        await extract_pages(data, 100)
    assert (await extract_pages(pdf("plan"), 100)).texts == ["plan"]


async def test_a_crash_logs_nothing_of_the_file(run_instead, caplog, capfd):
    run_instead("import sys; raise ValueError(sys.stdin.read())")
    with pytest.raises(UnreadPdfError, match="broken"):
        await extract_pages(b"private", 100)
    assert "status 1" in caplog.text and "private" not in caplog.text + "".join(capfd.readouterr())


async def test_the_process_gets_none_of_the_bots_variables(run_instead, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    run_instead("import json, os; print(json.dumps(dict(texts=[*os.environ], count=0, partial=[], xfa=0, files=0)))")
    assert "OPENAI_API_KEY" not in (await extract_pages(b"", 100)).texts


async def test_nothing_is_imported_from_the_working_folder(tmp_path, monkeypatch):
    for name in ("json", "pypdfium2"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    assert (await extract_pages(pdf("plan"), 100)).texts == ["plan"]


async def test_a_process_that_cannot_start_is_not_blamed_on_the_file(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    with pytest.raises(UnreadPdfError, match="could not be started"):
        await extract_pages(pdf("plan"), 100)
    assert "FileNotFoundError" in caplog.text


def test_the_bot_itself_does_not_load_the_library():
    check = "import sys, bot.pdf.text; assert 'pypdfium2' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
