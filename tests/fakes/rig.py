"""The real core on a real database, in this process, with a platform and a model that are plain objects."""

import itertools
import json
import re
from contextlib import AsyncExitStack
from dataclasses import dataclass

from adapters.documents.readers import DocumentReaders
from adapters.tokens.estimate import estimate
from bot.background.worker import drain
from bot.core import Core
from bot.domain.commands import Call
from bot.domain.errors import CannotReadError
from bot.domain.messages import Author, Incoming, Said
from bot.domain.model_calls import Completion, ToolCall
from bot.domain.places import Place
from bot.domain.ports import HistoryPage
from bot.domain.text.splitting import split
from bot.forgetting import offline_changes
from bot.forgetting.erase import scrub
from bot.service import Service
from bot.settings.environment import parse_config
from storage.store import open_store

ADA, MINA, JOON = Author("1", "Ada"), Author("2", "Mina"), Author("3", "Joon")
GENERAL, RANDOM = Place("discord:1:10"), Place("discord:1:11")
THREAD = Place("discord:1:12", GENERAL.session)


def text_of(request):
    return "\n".join([*(message.content for message in request.messages), *results_of(request)])


def results_of(request):
    return [result for step in request.steps for result in step.results]


def calling(name, arguments=None, **named):
    """A model's answer that calls one tool."""
    return Completion("", calls=(ToolCall("call", name, json.dumps(named) if arguments is None else arguments),))


class FunctionModel:
    """`reply` and `derive` take a request and give text. They may be async, or raise."""

    def __init__(self):
        self.replies, self.background = [], []
        self.reply = lambda request: "Noted."
        self.derive = lambda request: "They talked."
        self.window, self.sees = 128_000, True

    async def complete(self, request, on_text=None):
        (self.background if request.background else self.replies).append(request)
        self.on_text = on_text
        answer = (self.derive if request.background else self.reply)(request)
        answer = await answer if hasattr(answer, "__await__") else answer
        return answer if isinstance(answer, Completion) else Completion(answer)

    def context_window(self, model):
        return self.window

    def takes_images(self, model):
        return self.sees

    def takes_tools(self, model):
        return True

    async def close(self):
        pass


@dataclass
class Post:
    id: str
    place: Place
    request_id: str
    text: str
    buttons: tuple = ()
    files: tuple = ()
    pings: tuple = ()
    reply_to: str = ""
    key: str = ""  # It is set on a post that is no reply.

    def button(self, name):
        return next(button for button in self.buttons if button.id.startswith(name))


class MemoryPlatform:
    name = "discord"
    connected = True
    edit_interval, edits_per_second = 0.01, 1000.0

    def __init__(self):
        self.sender = self.reader = self
        self.posts = {}
        self.history = {}  # by session: what the platform would hand back
        self.audience = {}  # by channel
        self._ids = itertools.count(9_000_000)

    def serves(self, server):
        return True

    def split(self, text):
        return split(text, 2000)

    async def post(self, place, text, request_id, part):
        post = Post(str(next(self._ids)), place, request_id, text)
        self.posts[post.id] = post
        return post.id

    async def edit(self, place, post_id, text):
        if post_id in self.posts:
            self.posts[post_id].text, self.posts[post_id].buttons = text, ()
        return post_id in self.posts

    async def post_with_buttons(self, place, text, request_id, part, buttons):
        post_id = await self.post(place, text, request_id, part)
        self.posts[post_id].buttons = tuple(buttons)
        return post_id

    async def send(self, place, post, key):
        assert re.fullmatch("[A-Za-z0-9]{1,24}", key) and len(self.split(post.text)) == 1
        sent = Post(
            str(next(self._ids)), place, "", post.text, post.buttons, post.files, post.pings, post.reply_to, key
        )
        self.posts[sent.id] = sent
        return sent.id

    async def find(self, place, key, since):
        return next((post.id for post in self.posts.values() if (post.place, post.key) == (place, key)), None)

    async def replace(self, place, post_id, post):
        if post_id in self.posts:
            self.posts[post_id].text, self.posts[post_id].buttons = post.text, post.buttons
        return post_id in self.posts

    async def delete(self, place, post_id):
        self.posts.pop(post_id, None)

    async def find_posts(self, place, request_id):
        return [post.id for post in self.posts.values() if post.request_id == request_id]

    async def typing(self, place, request_id, active):
        pass

    async def thread_start(self, place, before_id, limit):
        return [said for said in self.history.get(place.session, []) if said.id != before_id]

    async def latest(self, place, limit):
        if place.session not in self.history:
            raise CannotReadError("the test has given this place no history")
        own = Author("0", "Backscroll", is_bot=True, is_self=True)
        posts = [Said(one.id, own, one.text, 0) for one in self.posts.values() if one.place == place and not one.key]
        return HistoryPage([*self.history[place.session], *posts], 0)

    async def audiences(self, target, channels):
        return self.audience

    def link(self, place, message_id):
        return f"https://chat.invalid/channels/1/{place.session.rpartition(':')[2]}/{message_id}"


class Rig:
    """Background work runs only when `work` is called, so that tests decide what happens when."""

    def __init__(self, database=":memory:", embedder=None, **variables):
        self.environment = {
            "OPENAI_BASE_URL": "http://127.0.0.1:9/v1",
            "BACKSCROLL_MODEL": "gpt-4o-mini",
            "BACKSCROLL_DATABASE": str(database),
            "BACKSCROLL_DEFAULT_MEMBER_RATE": "off",
            **{f"BACKSCROLL_{name.upper()}": str(value) for name, value in variables.items()},
        }
        self.model, self.platform, self.embedder = FunctionModel(), MemoryPlatform(), embedder
        self.now = 1_800_000_000.0
        self._ids = itertools.count(1000)

    async def __aenter__(self):
        config, self._stack = parse_config(self.environment), AsyncExitStack()
        self.store = await self._stack.enter_async_context(open_store(config.database, config.database_key))
        parts = self.model, self.embedder, estimate, lambda edges: None, lambda: self.now
        self.core = Core(config, self.store, *parts, DocumentReaders(config.private_hosts))
        self.core.platforms["discord"] = self.platform
        self.service = Service(self.core)
        return self

    async def __aexit__(self, *_):
        await self.service.stop(0)
        await self._stack.aclose()

    async def restart(self):
        await self.__aexit__()
        await self.__aenter__()

    async def reconnect(self, *, sweep=True):
        """As after a gap in the connection."""
        await self.store.sweeps.begin("discord", None, self.now)
        if sweep:
            await offline_changes.look_for_returns(self.core)
            await offline_changes.sweep(self.core, self.platform)

    def said(self, text, by=MINA, **fields):
        self.now += 1
        return Said(str(next(self._ids)), by, text, self.now, **fields)

    async def send(self, text, place=GENERAL, by=MINA, *, addressed=True, quoted=None, **fields):
        """Hands a message over without waiting for its reply."""
        said = self.said(text, by, reply_to=quoted and quoted.id, **fields)
        await self.service.receive(Incoming(place, said, addressed, quoted=quoted))
        return said

    async def say(self, text, place=GENERAL, by=MINA, **options):
        said = await self.send(text, place, by, **options)
        await self.service.idle()
        return said

    async def ask(self, text="And now?", place=GENERAL, by=MINA, **options):
        """Returns the prompt that the model got."""
        calls = len(self.model.replies)
        await self.say(text, place, by, **options)
        assert len(self.model.replies) > calls, f"no model call; the last post is {self.posted[-1:]}"
        return text_of(self.model.replies[-1])

    async def edit(self, said, text, place=GENERAL):
        self.now += 1
        await self.service.edited(place, Said(said.id, said.author, text, said.time, edited=self.now))

    async def command(self, words, place=GENERAL, by=ADA):
        return await self.service.command(Call(place, by, by == ADA, words))

    async def press(self, post, button, by=ADA, *, check_only=False, **options):
        """`button` is a name, or a Button that the post has lost since. `options` are what is typed into its form."""
        button = post.button(button) if isinstance(button, str) else button
        call = Call(post.place, by, by == ADA, button.words, options or None, check_only=check_only, pressed=post.id)
        return await self.service.command(call)

    async def work(self, server=GENERAL.server):
        await drain(self.core, server, ["summary", "facts", "vectors"])
        await scrub(self.core)

    @property
    def posted(self):
        return [post.text for post in self.platform.posts.values()]
