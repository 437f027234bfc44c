"""Whatever members, admins, platforms and crashes do, in any order, no erased or forbidden word reaches a prompt.

Events also arrive late, twice and out of order, and the platform and exports hand back old versions.
FORGETTING_STEPS raises the number of steps, and FORGETTING_SEED chooses other ones.
"""

import os

import pytest
from hypothesis.errors import Flaky

from bot.memory.strategies import STRATEGIES
from storage.erasure.dependents import Dependents
from storage.tables import chunk_points, edits_and_wipes, facts, members, reply_sources, summaries
from tests.bot.forgetting.machine.occasion import tally
from tests.bot.forgetting.machine.run import found, run
from tests.bot.forgetting.machine.world import KINDS, MOSTLY_CATCHING_UP, MOSTLY_STAFF

STEPS = int(os.environ.get("FORGETTING_STEPS", 0))
ANSWERS = ("ask", "catch-up", "digest", "unasked answer")
REPLY_PATHS = [
    *(f"prompts, {strategy}" for strategy in STRATEGIES),
    *(f"prompts with {part}" for part in ("[Summary", "[Known", "[Earlier")),
    "messages overtaken by an edit", "changes repeated or overtaken", "messages learned", "erasures during learn",
    "changes while off", "checks before a use", "forwards held", "restores of a sound database",
    "restores of a damaged database",
]  # fmt: skip
CATCH_UP_PATHS = [
    *(f"prompts, {kind}" for kind in ANSWERS),
    *(f"{what} during {kind}" for what in ("erasure", "permission change", "restart") for kind in ANSWERS),
    *(f"interruptions at a {point}" for point in ("chunk", "fold", "wait", "reply", "post")),
    *(f"catch-ups {where}" for where in ("here", "everywhere", "of a named channel")),
    "whole threads under listen all", "whole threads under listen addressed", "notes that cite",
    "notes that cite nothing", "words told that are not stored", "words told to the caller alone", "digests posted",
    "digests explained", "digests explained in part", "sweeps after a digest expired", "unasked answers posted",
    "prompts with stored notes", *(f"words found by {tool}" for tool in ("search", "read", "catch_up")),
    "interruptions at a look-up",
]  # fmt: skip
STAFF_PATHS = [
    *(f"{kind} {what}" for kind in ("official answers", "documents")
      for what in ("for a server", "for a channel", "replaced", "removed")),
    *(f"{kind} while a member is ignored" for kind in (*ANSWERS, "command")),
    "corrections", "corrections that outlived their question", "members ignored", "members unignored",
    "own words shown to an ignored member", "drafts posted",
]  # fmt: skip


@pytest.fixture
def new_file(tmp_path):
    def make():
        for file in tmp_path.iterdir():
            file.unlink()
        return tmp_path / "memory.db"

    return make


@pytest.mark.slow
def test_no_erased_or_forbidden_word_reaches_a_prompt_on_sqlite(new_file):
    run(new_file, STEPS or 700, paths=REPLY_PATHS)
    assert [path for path in REPLY_PATHS if not tally[path]] == []


@pytest.mark.slow
def test_no_erased_or_forbidden_word_reaches_a_catch_up_a_digest_or_an_unasked_answer_on_sqlite(new_file):
    run(new_file, STEPS or 350, MOSTLY_CATCHING_UP, CATCH_UP_PATHS)
    assert [path for path in CATCH_UP_PATHS if not tally[path]] == []


@pytest.mark.slow
def test_official_answers_documents_corrections_notes_and_ignored_members_reach_only_whom_they_may_on_sqlite(new_file):
    run(new_file, STEPS or 300, MOSTLY_STAFF, STAFF_PATHS)
    assert [path for path in STAFF_PATHS if not tally[path]] == []


def test_no_erased_or_forbidden_word_reaches_a_prompt_on_postgres(postgres, postgres_url):
    def emptied():
        postgres.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public", postgres_url)
        return postgres_url

    run(emptied, STEPS or 150, KINDS | MOSTLY_STAFF)


def returning(value):
    async def step(*_):
        return value

    return step


@pytest.mark.parametrize(
    ("owner", "step", "result"),
    [
        (summaries, "forget", None),
        (facts, "forget", None),
        (chunk_points, "forget", None),
        (reply_sources, "drop_prompts", None),
        (Dependents, "_follow_sources", None),
        (edits_and_wipes, "outdated", set()),
        (edits_and_wipes, "wiped_at", 0),
        (members, "withheld", []),
    ],
    ids=[
        "summaries",
        "facts",
        "chunk notes",
        "the stored prompt",
        "later replies",
        "late versions",
        "late wipes",
        "late members",
    ],
)
def test_the_machine_catches_an_erasure_that_skips(owner, step, result, new_file, monkeypatch):
    monkeypatch.setattr(owner, step, returning(result))
    with pytest.raises((AssertionError, Flaky)):  # on a busy machine, the replay may go otherwise
        run(new_file, 1200, MOSTLY_CATCHING_UP if owner is chunk_points else KINDS)
    assert "erased" in found[0]
