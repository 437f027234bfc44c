"""Programs written against release a5e21e5 keep working. They run in subprocesses, so no other test sees old paths."""

import json
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

from docs.generate import ROOT

NAMES = Path(__file__).parents[1] / "fixtures" / "a5e21e5" / "names.txt"


def run(program, *arguments):
    done = subprocess.run([sys.executable, "-c", dedent(program), *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


def test_every_old_module_and_name_resolves_with_a_warning_where_it_moved():
    program = """
        import json, sys, warnings
        from importlib import import_module

        faults = []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for module, *names in map(str.split, open(sys.argv[1])):
                try:
                    loaded = import_module(module)
                    faults += [f"{module}.{name}" for name in names if not hasattr(loaded, name)]
                except ImportError as error:
                    faults.append(f"{module}: {error}")
        warned = [str(one.message).split()[1] for one in caught if one.category is DeprecationWarning]
        print(json.dumps([faults, warned]))
    """
    faults, warned = json.loads(run(program, NAMES))
    assert faults == []
    moved = set()
    for module, *names in map(str.split, NAMES.read_text().splitlines()):
        path = ROOT.joinpath(*module.split("."))
        if not (path.with_suffix(".py").exists() or (path / "__init__.py").exists()):
            moved |= {module, *(f"{module}.{name}" for name in names)}
    assert "bot.config.parse_config" in moved and moved - set(warned) == set()


def test_an_old_name_is_the_new_object_and_an_unknown_one_is_still_an_error():
    run("""
        import pytest
        import bot.domain.turns, bot.settings.environment
        from bot.config import Config
        from bot.records import Scene

        assert Config is bot.settings.environment.Config and Scene is bot.domain.turns.SessionState
        from bot.memory import summary_buffer, window
        from bot.memory.strategies import STRATEGIES
        assert [summary_buffer.select, window.select] == [STRATEGIES[n].select for n in ("summary-buffer", "window")]
        with pytest.raises(ImportError):
            from bot.config import nonsense
        with pytest.raises(ModuleNotFoundError):
            import bot.nonsense
    """)


def test_renamed_methods_fields_and_keyword_arguments_work_and_warn():
    run("""
        import asyncio
        from pytest import deprecated_call
        from bot.memory.view import View
        from bot.records import Selection, Turn
        from storage.store import open_store
        from tests.fakes.rig import GENERAL, MINA
        from tests.fakes.stock import admit

        async def main():
            async with open_store(":memory:") as store:
                with deprecated_call(match="scene is now session_state"):
                    state = await store.turns.scene(GENERAL)
                assert state == await store.turns.session_state(GENERAL)
                with deprecated_call(match="untold is now needs_listen_notice"):
                    assert not (await store.turns.situation(GENERAL, MINA.id)).untold
                with deprecated_call(match="bury is now tombstone"):
                    await store.eraser.bury(GENERAL, ["1"])
                assert await admit(store, 1, "Too late") == "repeat"
                with deprecated_call(match="wakes is now jobs_due"):
                    await store.eraser.erase(Selection(GENERAL.server), thorough=False, wakes=())
            with deprecated_call(match="scene is now state"):
                assert Turn(state, "1", 0, 0, "me", None, None).scene is state
            with deprecated_call(match="shelf is now source"):
                assert View(source := object(), None, None, 0, 0, len).shelf is source

        asyncio.run(main())
    """)


def test_a_patch_through_an_old_path_takes_effect_and_is_undone():
    run("""
        from unittest import mock
        import pytest
        import bot.catch_up
        from adapters.slack import api
        from bot.forgetting import offline_changes

        for old, old_name, new, new_name in (
            (bot.catch_up, "RETRY_PAUSES", offline_changes, "RETRY_PAUSES"),  # the module moved
            (api, "PATIENCE", api, "MAX_WAIT_SECONDS"),  # the constant was renamed
        ):
            usual = getattr(new, new_name)
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(old, old_name, "outer")
                with mock.patch(f"{old.__name__}.{old_name}", "inner"):
                    assert getattr(new, new_name) == getattr(old, old_name) == "inner"
                assert getattr(new, new_name) == "outer"
            assert getattr(new, new_name) == getattr(old, old_name) == usual
    """)
