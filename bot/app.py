"""Wires the core to its adapters and its storage."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from adapters.charts.graph import draw_graph
from adapters.charts.questions import draw_questions
from adapters.documents.readers import DocumentReaders
from adapters.embeddings import make_embedder
from adapters.models import make_model
from adapters.tokens.estimate import estimate
from adapters.tokens.tokenizer import Tokenizer
from bot.core import Core
from bot.domain.errors import InputError, StorageError
from bot.domain.ports import Platform
from bot.forgetting.erase import scrub
from bot.service import Service
from bot.settings.environment import Config
from storage.engine.database import Database
from storage.store import Store, open_store

_TOKENIZER_SECONDS = 10  # Commands that store or print token counts wait this long for exact ones.


@asynccontextmanager
async def open_app(
    config: Config,
    *,
    wait_for_tokenizer: bool = False,
    exact_tokens: bool = True,
    wrap: Callable[[Database], Database] | None = None,
) -> AsyncIterator[Service]:
    """Without `exact_tokens`, counts are estimates, which saves the half second that a vocabulary takes to load."""
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(open_store(config.database, config.database_key))
        store = Store(wrap(store.database)) if wrap else store
        tokenizer = Tokenizer(config.model, config.cache) if exact_tokens else None
        model, embedder = make_model(config), make_embedder(config)
        stack.push_async_callback(model.close)
        if embedder:
            stack.push_async_callback(embedder.close)
        if tokenizer and wait_for_tokenizer:
            await tokenizer.ready(_TOKENIZER_SECONDS)
        readers, count = DocumentReaders(config.private_hosts), tokenizer.count if tokenizer else estimate
        core = Core(config, store, model, embedder, count, draw_graph, readers=readers, draw_questions=draw_questions)
        stack.push_async_callback(core.recall.close)  # Commands start no service that would close it.
        yield Service(core)
        with suppress(StorageError):  # The next start scrubs too.
            await scrub(core)


def check_platform_tokens(config: Config) -> None:
    if bool(config.slack_bot_token) != bool(config.slack_app_token):
        missing = "SLACK_APP_TOKEN" if config.slack_bot_token else "SLACK_BOT_TOKEN"
        raise InputError(f"Slack needs both its tokens, and {missing} is not set; see `backscroll setup slack`")
    if not (config.discord_token or config.slack_bot_token):
        raise InputError(
            "no platform is set: give DISCORD_TOKEN, or SLACK_BOT_TOKEN and SLACK_APP_TOKEN, in the environment or "
            "in this folder's .env. `backscroll setup` asks for them, and `backscroll chat` needs no token"
        )


def add_platforms(app: Service) -> list[Platform]:
    """Each SDK is loaded only if its platform is on."""
    config = app.core.config
    platforms: list[Platform] = []
    if config.discord_token:
        from adapters.discord.client import DiscordPlatform

        platforms.append(DiscordPlatform(config, app))
    if config.slack_bot_token:
        from adapters.slack.client import SlackPlatform

        platforms.append(SlackPlatform(config, app))
    app.core.platforms |= {platform.name: platform for platform in platforms}
    return platforms
