"""Keeps the import paths and names of earlier releases working, each with a DeprecationWarning."""

import inspect
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from operator import attrgetter
from types import ModuleType
from typing import Any, TypeVar

C = TypeVar("C", bound=type)

# The old package, the new one, and the modules that went there: `old=new` if one was renamed too.
_MODULES = (
    ("bot", "bot.domain", "types=messages records audience errors limits notices places ports attachments"),
    ("bot.commands", "bot.domain", "calls=commands"),
    ("bot.memory", "bot.domain", "transcript"),
    ("bot.recall", "bot.domain", "changes=records"),
    ("bot", "bot.domain.text", "text=strings splitting decoding symbols=terms"),
    ("bot.recall", "bot.domain.text", "terms traits=message_traits"),
    ("bot.memory", "bot.domain.facts", "facts=fact names relations"),
    ("bot", "bot.concurrency", "tasks locks long_text=threads"),
    ("bot", "bot.settings", "config=environment config_values=environment_parsers misspellings policy values=parsers"),
    ("bot", "bot.settings", "prices hosted_models"),
    ("bot", "bot.monitoring", "logs metrics health meter=spending"),
    ("bot", "bot.memory", "reach"),
    ("bot", "bot.memory.prompt", "prompting=build"),
    ("bot.memory", "bot.memory.prompt", "prompt=layout budget thread=build"),
    ("bot.recall", "bot.memory.prompt", "excerpts"),
    ("bot.memory", "bot.memory.strategies", "view buffer=buffers window=buffers token_buffer=buffers graph=facts"),
    ("bot.memory", "bot.memory.strategies", "entity=facts vector=recall hybrid=recall summary=summaries"),
    ("bot.memory", "bot.memory.strategies", "summary_buffer=summaries summarised=summaries packing=recall"),
    ("bot.recall", "bot.memory.search", "recall query dates catalogue=channel_index cache scope sheet=candidates"),
    ("bot.recall", "bot.memory.search", "seeds=shortlist features ranker scoring vectors recall=postings"),
    ("bot", "bot.memory.facts", "knowledge=lookup"),
    ("bot.derive", "bot.memory.facts", "triples=grounding wording"),
    ("bot", "bot.forgetting", "erasure=erase retention catch_up=offline_changes"),
    ("bot", "bot.turn", "intake follow_ups scheduler turn=run generation=generate delivery threads fairness pacing"),
    ("bot", "bot.turn", "interrupts=in_flight"),
    ("bot.derive", "bot.background", "worker job embed extract summarise"),
    ("bot.commands", "bot.commands.handlers", "explain facts ledger notes overview rights settings wipe"),
    ("bot", "bot.compare", "relay"),
    ("bot", "bot", "seeding=import_export"),
    ("storage", "storage.engine", "database migrate watched=last_fault"),
    ("storage", "storage.engine.sqlite", "sqlite=database sqlite_file=file sqlite_checks=checks file_locks=locks"),
    ("storage", "storage.engine.postgres", "postgres=database postgres_locks=locks postgres_server=server"),
    ("storage", "storage.tables", "facts history jobs late=late_events ledger log members notes policies"),
    ("storage", "storage.tables", "positions=message_order rows servers sessions speakers summaries turns"),
    ("storage", "storage.tables", "trail=erased_sources traces=reply_sources texts=text_slots absences=lost_access"),
    ("storage", "storage.search", "search=keywords vectors pool_changes=changes reindexing unindexing"),
    ("storage", "storage.erasure", "erase=eraser fallout=dependents echoes=repeated_words source_links"),
    ("storage", "storage.erasure", "codes=numbers_in_text everyday=common_words"),
    ("storage", "storage.admin", "copy copy_ends=copy_tables restore rekey drafts=replace_file doctor"),
    ("adapters", "adapters.tokens", "tokenizer token_estimate=estimate"),
    ("adapters", "adapters.charts", "charts=comparison pictures=graph"),
    ("adapters.models", "adapters.models.openai", "answer client doctor faults profiles quirks reasoning server"),
    ("adapters.models", "adapters.models.embedded", "embedded=model convert runtime turns=priority weights"),
    ("adapters.models", "bot.concurrency", "threads"),
    ("adapters.importers", "adapters.importers", "questions=compare_questions"),
    ("bot.cli", "bot.cli", "reading=input_files"),
    ("adapters.discord", "adapters.discord", "text=messages channels=places gateway=connection guilds=installation"),
    ("adapters.discord", "adapters.discord", "definition=slash_command"),
    ("adapters.slack", "adapters.slack", "text=markup"),
    ("bot", "bot.memory", "recall=search"),
    ("bot", "bot", "derive=background"),
    # Where the rest of a module went.
    ("bot", "bot.domain", "types=model_calls types=audience types=ports records=turns records=notes meter=records"),
    ("bot", "bot.turn", "turn=recovery turn=context prompting=question"),
    ("bot.memory", "bot.domain", "budget=notes budget=transcript"),
    ("bot.memory", "bot.memory.facts", "facts=supersede"),
    ("bot.commands", "bot.domain", "parse=commands"),
    ("adapters.slack", "adapters.slack", "files=content messages=content"),
    # Modules that stayed, and in which only names changed.
    ("adapters.embeddings", "adapters.embeddings", "local"),
    ("adapters.slack", "adapters.slack", "api"),
)
# Classes, constants, methods, fields and arguments. `old=one,other` if it depends on the class.
_NAMES = """
    Scene=SessionState scene=state,session_state Situation=IntakeState situation=intake_state Deed=AuditEntry
    deed=audit_entry,entry deeds=audit_entries Tab=CallUsage tab=usage Wakes=JobsDue wakes=jobs_due Piece=SummaryNode
    piece=node Shelf=MemorySource shelf=source Sheet=Candidates sheet=candidates Catalogue=ChannelIndex
    catalogue=index Catalogues=ChannelIndexes catalogues=indexes Fallout=Dependents Echoes=RepeatedWords
    bury=tombstone untold=needs_listen_notice mark_told=mark_listen_notice mark_untold=require_listen_notice
    Stretch=HistoryPage Reader=PlatformReader Interrupts=InFlight PATIENCE=MAX_WAIT_SECONDS patience=max_wait
"""

NAMES = {old: new.split(",") for old, _, new in (entry.partition("=") for entry in _NAMES.split())}
_patched: dict[tuple[ModuleType, str], list[object]] = {}  # the values that were replaced through an old path
MODULES: dict[str, list[str]] = {}
for _old_package, _new_package, _entries in _MODULES:
    for _old, _, _new in (entry.partition("=") for entry in _entries.split()):
        MODULES.setdefault(f"{_old_package}.{_old}", []).append(f"{_new_package}.{_new or _old}")


def _warn(old: str, new: str) -> None:
    """Not in the caller's name, or Python would print it by default into the output of a script that worked."""
    warnings.warn(f"Backscroll's {old} is now {new}", DeprecationWarning, stacklevel=1)


class _OldModule(ModuleType):
    """Reads and sets each name where it lives now, so that a patched constant still takes effect."""

    def _find(self, name: str) -> tuple[ModuleType, str] | None:
        child = f"{self.__name__}.{name}"
        if name.startswith("__") or child in MODULES or PathFinder.find_spec(child, vars(self).get("__path__", [])):
            return None
        # A strategy's `select` took the name of its module.
        names = (self.__name__.rpartition(".")[2],) if name == "select" else (name, *NAMES.get(name, ()))
        for module in map(import_module, MODULES[self.__name__]):
            if found := next((new for new in names if new in vars(module)), None):
                return module, found
        return None

    def __getattr__(self, name: str) -> Any:
        if not (found := self._find(name)):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        _warn(f"{self.__name__}.{name}", f"{found[0].__name__}.{found[1]}")
        value = getattr(*found)
        return _with_old_arguments(value) if inspect.isfunction(value) else value

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self) or not (found := self._find(name)):
            vars(self)[name] = value
        else:
            _patched.setdefault(found, []).append(getattr(*found))
            vars(found[0])[found[1]] = value

    def __delattr__(self, name: str) -> None:
        """mock and pytest undo a patch so, when the name is not in the module's own dictionary."""
        if (found := self._find(name)) and _patched.get(found):
            vars(found[0])[found[1]] = _patched[found].pop()
        else:
            super().__delattr__(name)


class _Importer(Loader):
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name not in MODULES:
            return None
        # A bare folder does not count: an upgrade can leave one behind, with its __pycache__.
        if (spec := PathFinder.find_spec(name, path)) and spec.loader:  # it is still there, perhaps as a package
            vars(spec.loader)["create_module"] = self.create_module
            return spec
        return ModuleSpec(name, self, is_package=any(other.startswith(f"{name}.") for other in MODULES))

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _OldModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        _warn(module.__name__, MODULES[module.__name__][0])


def _with_old_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    parameters = inspect.signature(function).parameters
    renamed = {old: name for old, new in NAMES.items() for name in new if name in parameters and old not in parameters}
    if not renamed:
        return function

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        for old in renamed.keys() & keywords.keys():
            _warn(f"argument {old}", renamed[old])
            keywords[renamed[old]] = keywords.pop(old)
        return function(*arguments, **keywords)

    return call


def _alias(cls: type, old: str, path: str) -> None:
    def read(instance: object) -> Any:
        _warn(f"{cls.__name__}.{old}", path)
        return attrgetter(path)(instance)

    def write(instance: object, value: object) -> None:
        owner, _, name = path.rpartition(".")
        setattr(attrgetter(owner)(instance) if owner else instance, name, value)

    setattr(cls, old, property(read, write))


def keeps_old_names(**elsewhere: str) -> Callable[[C], C]:
    """For a class whose methods, fields or arguments were renamed. `elsewhere`: attributes that another object took."""

    def decorate(cls: C) -> C:
        members = dict(vars(cls))
        for name, member in members.items():
            if inspect.isfunction(member) and not name.startswith("_"):
                setattr(cls, name, _with_old_arguments(member))
        renamed = {old: name for old, new in NAMES.items() for name in new if name in members and old not in members}
        for old, path in (renamed | elsewhere).items():
            _alias(cls, old, path)
        return cls

    return decorate


sys.meta_path.insert(0, _Importer())
