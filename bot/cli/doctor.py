"""`backscroll doctor`: checks all that the bot needs, and says how to mend each fault. It can run beside the bot."""

import argparse
import asyncio
import os
from collections.abc import Awaitable, Callable
from functools import partial

from adapters.discord import doctor as discord
from adapters.embeddings import make_embedder
from adapters.models.openai import doctor as models
from adapters.slack import doctor as slack
from adapters.tokens.tokenizer import Tokenizer
from bot.concurrency.threads import in_daemon_thread
from bot.domain.errors import BackscrollError
from bot.domain.ports import Check
from bot.domain.text.strings import counted, printable
from bot.monitoring import strangers
from bot.monitoring.logs import describe
from bot.settings.environment import Config
from storage.admin.doctor import check_file, check_server
from storage.store import is_postgres, sqlite_path

Probe = Callable[[Config], Awaitable[list[Check]]]
_TIMEOUT_SECONDS = 120  # Each check gets this long, and they run side by side.
_TOKENIZER_SECONDS = 10
_SLOW = "check the network and the disk; a first download of a model may just need `backscroll chat` to finish it"


async def main(_: argparse.Namespace, config: Config) -> int:
    probes: dict[str, Probe] = {
        "variables": _variables,
        "platforms": _platforms,
        "Discord": discord.check,
        "Slack": slack.check,
        "database": database,
        "encryption": _encryption,
        "spending": _spending,
        "model": models.check,
        "tokenizer": _tokenizer,
        "embeddings": _embeddings,
    }
    faults = warnings = 0
    for task in [asyncio.create_task(run_check(subject, probe, config)) for subject, probe in probes.items()]:
        for check in await task:
            faults += not check.ok
            warnings += check.warning
            print(line(check), flush=True)
    warned = counted(warnings, "warning")
    if faults:
        print(f"{counted(faults, 'fault')} to mend" + (f", and {warned}." if warnings else "."))
    else:
        print(f"No faults. The bot can run despite {warned}." if warnings else "All is well.")
    return 1 if faults else 0


def line(check: Check) -> str:
    mark = "FAULT" if not check.ok else "WARN " if check.warning else "ok   "
    return printable(f"{mark} {check.subject}: {check.detail}")


async def run_check(subject: str, probe: Probe, config: Config) -> list[Check]:
    try:
        return await asyncio.wait_for(probe(config), _TIMEOUT_SECONDS)
    except TimeoutError:
        return [Check(subject, False, f"no result in {_TIMEOUT_SECONDS} s; {_SLOW}")]
    except BackscrollError as error:
        return [Check(subject, False, str(error))]
    except Exception as error:  # One check's bug must not hide the others.
        return [Check(subject, False, f"the check failed unexpectedly: {describe(error)}")]


async def _variables(config: Config) -> list[Check]:
    return [Check("variables", True, sentence, warning=True) for sentence in config.misspelt]


async def _platforms(config: Config) -> list[Check]:
    if config.discord_token or config.slack_bot_token or config.slack_app_token:
        return []
    advice = "`chat` works without one; for `run`, `backscroll setup` asks for them"
    return [Check("platforms", False, f"neither DISCORD_TOKEN nor Slack's two tokens are set. {advice}")]


async def database(config: Config) -> list[Check]:
    if is_postgres(config.database):
        return await check_server(config.database, config.database_key)
    if path := sqlite_path(config.database):
        return await in_daemon_thread(partial(check_file, path, config.database_key))
    return [Check("database", True, "in memory: all is forgotten when the process ends")]


async def _encryption(config: Config) -> list[Check]:
    """A lack of encryption is only a warning, since the bot works without it."""
    if not config.discord_token or config.database_key:
        return []
    terms = "Discord's developer terms ask that data is encrypted at rest"
    if is_postgres(config.database):
        return [Check("encryption", True, f"not checked. {terms}, so encrypt the PostgreSQL server's disk")]
    if not (path := sqlite_path(config.database)):
        return []
    mend = "set BACKSCROLL_DATABASE_KEY to a long random key before the first start"
    if os.path.exists(path):
        mend = "stop the bot, run `BACKSCROLL_NEW_DATABASE_KEY=... backscroll rekey`, and set BACKSCROLL_DATABASE_KEY"
    return [Check("encryption", True, f"the database is not encrypted. {terms}: {mend}", warning=True)]


async def _spending(config: Config) -> list[Check]:
    return [Check("spending", True, strangers.explain(config))] if config.discord_token else []


async def _tokenizer(config: Config) -> list[Check]:
    if await Tokenizer(config.model, config.cache).ready(_TOKENIZER_SECONDS):
        return [Check("tokenizer", True, "counts with tiktoken")]
    advice = "for exact counts, allow tiktoken's download or point TIKTOKEN_CACHE_DIR at a copy"
    return [Check("tokenizer", True, f"uses an estimate that errs high; {advice}")]


async def _embeddings(config: Config) -> list[Check]:
    if not (embedder := make_embedder(config)):
        return [Check("embeddings", True, "off: recall goes by keywords only")]
    try:
        if await embedder.load():
            vectors = await embedder.embed(["A test."], query=True)
            return [Check("embeddings", True, f"{embedder.name}, {vectors.shape[1]} dimensions")]
        problem = embedder.problem
    except BackscrollError as error:
        problem = str(error)
    finally:
        await embedder.close()
    advice = "check BACKSCROLL_EMBEDDING_MODEL and the network, or set BACKSCROLL_EMBEDDINGS=off"
    return [Check("embeddings", False, f"{problem}. Recall goes by keywords only; {advice}")]
