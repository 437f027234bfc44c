import json
import re
from pathlib import Path

import pytest

from adapters.importers.compare_questions import read_questions
from bot.cli import build_parser, compare
from bot.compare import chat
from bot.compare.results import Variant
from bot.domain.errors import InputError, ModelError
from bot.settings.environment import parse_config
from bot.settings.policy import STRATEGY_NAMES
from tests.fakes.driver import QUESTION, chatter, fact
from tests.fakes.fake_openai import FakeOpenAI, Script
from tests.fakes.imported import read_entries

SAMPLES = Path(__file__).parents[3] / "samples"
COLUMNS = ("early", "middle", "late", "calls", "tokens", "cost", "recall")
ASKED = {"question": QUESTION, "evidence": ["0"]}


def write(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def history(exchanges=18, first=None, **fields):
    """The fact comes first, and then about 55 tokens an exchange."""
    for n in range(exchanges):
        time, text = 1_700_000_000 + 60 * n, chatter(n) if n else first or fact("4172")
        yield {"id": str(n), "author": "Mina", "text": text, "time": time, **fields}
        yield {"id": f"r{n}", "role": "assistant", "text": "I see.", "time": time + 1, **fields}


def rows(output):
    lines = output.split("\n\n")[1].splitlines()[2:]
    cells = (re.split(r"\s{2,}", line) for line in lines)
    return {(name, limit): dict(zip(COLUMNS, rest, strict=True)) for name, limit, *rest in cells}


def number(cell):
    return float(re.sub(r"[^\d.]", "", cell))


@pytest.fixture
async def model():
    async with FakeOpenAI() as model:
        yield model


@pytest.fixture
async def run(tmp_path, monkeypatch, capsys, model, no_download):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(chat, "SAMPLED_TURNS", 6)
    write("chat.jsonl", history())
    write("asked.jsonl", [ASKED])

    async def run(*words, tokens="200", **variables):
        own = {"BACKSCROLL_EMBEDDINGS": "off", "BACKSCROLL_DATABASE": "own.db", "BACKSCROLL_CACHE": str(tmp_path)}
        arguments = build_parser().parse_args(["compare", "chat.jsonl", *words, *(["--tokens", tokens] * bool(tokens))])
        assert await compare.main(arguments, parse_config(own | variables)) == 0
        return capsys.readouterr().out

    return run


async def test_every_strategy_is_measured_without_a_model_call_or_the_bots_database(run, model):
    table = rows(output := await run("--questions", "asked.jsonl", "--k", "1", **model.environment()))
    assert not (model.replies or model.background or Path("own.db").exists())
    assert tuple(name for name, _ in table) == STRATEGY_NAMES
    recall = {name: row["recall"] for (name, _), row in table.items()}
    assert recall["hybrid"] == recall["buffer"] == "100.0%"
    assert recall["window"] == recall["token-buffer"] == recall["summary"] == "0.0%"
    assert recall["graph"] == recall["entity"] == "not measured"
    assert number(table["buffer", "none"]["late"]) > 2 * number(table["hybrid", "200"]["late"])
    assert {name for (name, _), row in table.items() if row["calls"] == "0"} == {
        "buffer", "window", "token-buffer", "vector",
    }  # fmt: skip
    assert table["graph", "200"]["calls"] == "18" and table["graph", "200"]["cost"].startswith("≥")
    assert "of those that keep it: hybrid with 200 tokens" in " ".join(output.split())
    assert Path("compare.png").read_bytes().startswith(b"\x89PNG")


async def test_half_once_and_twice_the_default_limit_are_tried_and_what_is_assumed_is_said(run):
    output = await run("--chart", "c.svg", tokens="", BACKSCROLL_DEFAULT_TOKENS="400", BACKSCROLL_DEFAULT_RESPOND="off")
    table, words = rows(output), " ".join(output.split())
    assert [limit for name, limit in table if name == "summary"] == ["200", "400", "800"]
    assert number(table["summary", "200"]["calls"]) > number(table["summary", "800"]["calls"])
    assert {row["recall"] for row in table.values()} == {"not measured"}
    for said in ("give --questions FILE", "Summaries are simulated", "those of gpt-6-luna", "keywords only"):
        assert said in words
    assert "<svg" in Path("c.svg").read_text()


async def test_cost_follows_the_price_list_and_an_unknown_price_shows_as_unknown(run, model):
    write("chat.jsonl", history(3))
    prices = {"BACKSCROLL_PRICES": "gpt-4o-mini=1000/0", "BACKSCROLL_BACKGROUND_MODEL": "home-made"}
    table = rows(await run(**model.environment() | prices))
    buffer = table["buffer", "none"]
    assert number(buffer["cost"]) == pytest.approx(sum(number(buffer[part]) for part in COLUMNS[:3]) / 3, abs=0.01)
    assert table["graph", "200"]["cost"] == "unknown"


async def test_evidence_that_is_only_partly_quoted_does_not_count(run):
    write("chat.jsonl", history(2, first=fact("4172") + " And so on." * 200))
    write("asked.jsonl", [{"question": QUESTION, "evidence": ["0", "1"]}])
    table = rows(await run("--questions", "asked.jsonl"))
    assert (table["token-buffer", "200"]["recall"], table["buffer", "none"]["recall"]) == ("50.0%", "100.0%")


async def test_a_long_history_is_scaled_from_its_start_and_recalled_whole(run, monkeypatch):
    exact = rows(await run())
    monkeypatch.setattr(chat, "FOLLOWED_MESSAGES", 18)
    monkeypatch.setattr(chat, "FOLLOWED_LIMITS", 2)
    scaled = rows(await run("--questions", "asked.jsonl"))
    assert scaled["graph", "200"]["calls"] == "~" + exact["graph", "200"]["calls"]
    assert scaled["buffer", "none"]["late"] == exact["buffer", "none"]["late"]
    assert scaled["hybrid", "200"]["recall"] == "100.0%"


async def test_sampling_a_long_history_does_not_make_summaries_look_small(run, monkeypatch):
    async def summary_prompts():
        row = rows(await run(tokens="400"))["summary", "400"]
        return number(row["middle"]) + number(row["late"])

    write("chat.jsonl", history(80))
    monkeypatch.setattr(compare, "plan", lambda *_, **__: [[Variant("summary", 400)]])
    monkeypatch.setattr(compare, "draw_comparison", lambda *_: None)
    monkeypatch.setattr(chat, "SAMPLED_TURNS", 12)
    exact = await summary_prompts()
    monkeypatch.setattr(chat, "FOLLOWED_MESSAGES", 4)
    monkeypatch.setattr(chat, "FOLLOWED_LIMITS", 1)
    assert await summary_prompts() == pytest.approx(exact, rel=0.12)


async def test_live_counts_the_background_models_real_calls_and_stops_if_they_fail(run, model):
    write("chat.jsonl", history(6))
    table = rows(await run("--live", **model.environment()))
    calls = sum(number(row["calls"]) for (name, _), row in table.items() if name != "entity")
    assert calls == len(model.background) and not model.replies
    model.background_script = Script(status=400)
    with pytest.raises(ModelError, match="background work failed"):
        await run("--live", **model.environment())


async def test_the_longest_session_is_replayed_unless_another_is_named(run):
    write("chat.jsonl", [*history(1, session="short"), *history(2, session="long")])
    assert (await run()).startswith("terminal:local:long: 4 messages")
    assert (await run("--session", "short")).startswith("terminal:local:short: 2 messages")
    with pytest.raises(InputError, match="no session terminal:local:other; its longest are terminal:local:long"):
        await run("--session", "other")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"question": "Why?" "evidence": ["0"]}', "not valid JSON"),
        ('{"question": "Why?", "evidence": ["D9"]}', "the evidence 'D9' is not the id of a message"),
        ('{"question": "Why?", "evidence": []}', '"evidence" is missing or empty'),
        ('{"question": "Why?", "evidence": [null]}', '"evidence" is missing or empty'),
        ('{"question": " ", "evidence": ["0"]}', '"question" is missing or empty'),
        ('"Why?"', "a question must be a JSON object"),
    ],
)
async def test_a_bad_question_gets_its_line_and_cause(run, line, cause):
    Path("asked.jsonl").write_text(f"{json.dumps(ASKED)}\n\n{line}\n")
    with pytest.raises(InputError, match=re.escape(f"asked.jsonl, line 3: {cause}")):
        await run("--questions", "asked.jsonl")
    assert not Path("compare.png").exists()


def test_questions_read_the_same_as_windows_and_spreadsheets_save_them(tmp_path):
    (file := tmp_path / "q").write_bytes('{"Question": "Où?", "Evidence": [7, "7"]}\r\n\r\n'.encode("utf-16"))
    assert read_questions(file, {"7"}, "s") == [chat.Probe("Où?", frozenset({"7"}))]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--chart", "missing/c.png"], "the chart cannot be written to missing/c.png"),
        (["--chart", "chat.jsonl"], "--chart must end in"),
        (["--k", "-1"], "k must be a whole number"),
        (["--tokens", "500,5"], "tokens must be a whole number from 20"),
        (["--tokens", "250,500"], "may be one limit or several"),
        ([], "holds no member's message"),
    ],
)
async def test_bad_options_are_refused_before_the_history_is_read(run, words, cause):
    write("chat.jsonl", [])
    with pytest.raises(InputError, match=cause):
        await run(*words, tokens="")


@pytest.mark.parametrize(
    ("text", "limits"),
    [("2,000", [2000]), ("500,2000", [500, 2000]), ("2000,500", [500, 2000]), ("1,000, 4,000", [1000, 4000])],
)
def test_limits_are_read_with_or_without_thousands_separators(text, limits):
    assert compare._limits(parse_config({}), text) == limits


def test_the_samples_questions_point_at_members_messages():
    said = {entry.said.id for entry in read_entries(SAMPLES / "garden.history.jsonl") if not entry.said.author.is_self}
    assert len(read_questions(SAMPLES / "garden.questions.jsonl", said, "the sample")) >= 20
