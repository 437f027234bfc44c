"""The `backscroll` command. Each subcommand is a module with `main(arguments, config)`, loaded only when it runs."""

import argparse
import gc
import io
import os
import sys
from importlib import import_module
from typing import NoReturn

from bot.cli import signals

_NEW_OBJECTS = 10_000  # The collector runs after so many. Its default of 700 slows SDKs' imports and bulk work.


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"backscroll: {message}; see `{self.prog} --help`\n")


class _Version(argparse.Action):
    """argparse's own action would make every command wait for the version to be looked up."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> NoReturn:
        from importlib.metadata import version

        print(f"backscroll {version('backscroll')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="backscroll",
        description="A Discord and Slack chat bot that remembers.",
        epilog="Settings come from the environment, then from .env in the working folder.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def add(name: str, meaning: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=meaning, description=meaning)

    add("run", "connect to every platform whose tokens are set")
    chat = add("chat", "talk to the bot in this terminal; a line that starts with /memory or /knowledge is a command")
    chat.add_argument("--session", default="default", metavar="ID", help="the conversation (default: default)")
    chat.add_argument("--user", default="User", metavar="NAME", help="your name (default: User)")
    chat.add_argument("--verbose", action="store_true", help="print each prompt to stderr")
    load = add("import", "load history lines, a Slack export, DiscordChatExporter JSON or a LangChain history")
    load.add_argument("file", nargs="+", metavar="PATH", help="one or more files or folders, or - for standard input")
    load.add_argument("--session", metavar="ID", help="the session to put it in")
    add("export", "print history as JSON Lines").add_argument("--session", metavar="ID", help="only this session")
    context = add("context", "for each question on stdin, print the prompt that the model would be sent")
    context.add_argument("--session", required=True, metavar="ID")
    context.add_argument("--user", metavar="NAME", help="ask as this member: an author_id, or a name")
    context.add_argument("--strategy", metavar="NAME", help="in place of the session's own")
    compare = add("compare", "replay a history through every strategy: tokens, cost and evidence recall")
    compare.add_argument("file", metavar="FILE")
    compare.add_argument("--questions", metavar="FILE", help="question lines, for evidence recall")
    compare.add_argument("--session", metavar="ID", help="which session of the file (default: its longest)")
    compare.add_argument(
        "--chart", default="compare.png", metavar="FILE", help="png, svg or pdf (default: compare.png)"
    )
    compare.add_argument("--live", action="store_true", help="call the background model, at its cost, not a stand-in")
    for command in (context, compare):
        command.add_argument("--k", metavar="N", help="exchanges that window keeps")
    context.add_argument("--tokens", metavar="N", help="the token limit on memory")
    compare.add_argument("--tokens", metavar="N[,N...]", help="limits to try (default: half, once and twice the usual)")
    serve = add("mcp", "serve search, read and catch_up to an MCP client on stdio")
    serve.add_argument(
        "--session", nargs="+", action="extend", required=True, metavar="ID", help="these, and their public threads"
    )
    _add_knowledge(add("knowledge", "manage the documents that the bot answers from"))
    report = add("report", "print what a server's members asked, who answered, and what still waits")
    report.add_argument("--session", required=True, metavar="ID", help="any session of the server")
    report.add_argument("--since", default="7d", metavar="PERIOD", help="such as 30d or 2026-05-08 (default: 7d)")
    report.add_argument("--json", action="store_true", help="print one JSON object")
    report.add_argument("--html", metavar="FILE", help="write a page that needs no other file")
    add("doctor", "check tokens, intents, scopes, model and database")
    setup = add("setup", "ask for the tokens and write .env; in a pipe, print how to create the app on a platform")
    setup.add_argument("platform", choices=["discord", "slack"], nargs="?")
    backup = add("backup", "write a consistent copy of the database, even while the bot runs")
    backup.add_argument("file", metavar="FILE")
    add("restore", "put a backup in the database's place").add_argument("file", metavar="FILE")
    rekey = add("rekey", "encrypt the database, or change its key, to BACKSCROLL_NEW_DATABASE_KEY")
    rekey.add_argument("--decrypt", action="store_true", help="remove the encryption instead")
    copy = add("copy", "copy everything into an empty database, such as from SQLite to PostgreSQL")
    copy.add_argument("source", metavar="SOURCE")
    copy.add_argument("target", metavar="TARGET")
    return parser


def _add_knowledge(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, meaning in {
        "add": "read a folder, a file or a site, and keep it current",
        "list": "print the sources, with the pages that could not be read",
        "refresh": "read the sources again now",
        "remove": "erase a source",
    }.items():
        action = actions.add_parser(name, help=meaning, description=meaning)
        action.add_argument("--session", required=True, metavar="ID", help="any session of the server")
        if name == "add":
            action.add_argument("source", metavar="PATH_OR_URL")
            action.add_argument("--url", metavar="BASE", help="where the folder's pages are published")
            action.add_argument("--scope", choices=["server", "channel"], help="who may be shown it (default: server)")
        else:
            count = None if name == "remove" else "?"
            action.add_argument("source", nargs=count, metavar="SOURCE", help="its path, address or number")


def main() -> int:
    arguments = build_parser().parse_args()
    if arguments.command == "run":
        signals.exit_at_once()

    gc.disable()  # Imports make many objects and no garbage, so collections would only slow them.
    import asyncio
    import logging

    from bot.domain.errors import BackscrollError, InputError
    from bot.domain.text.strings import printable
    from bot.monitoring.logs import describe, set_up_logging
    from bot.settings.environment import load_config

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        if arguments.command == "setup" and os.isatty(0) and os.isatty(1):  # It must start with wrong settings too.
            from bot.cli import guided_setup

            return guided_setup.main(arguments.platform)
        set_up_logging(config := load_config())
        for sentence in config.misspelt if arguments.command != "doctor" else ():  # `doctor` lists them itself.
            logging.getLogger(__name__).warning("%s", sentence)
        module = import_module(f"bot.cli.{'import_' if arguments.command == 'import' else arguments.command}")
        gc.freeze()
        gc.set_threshold(_NEW_OBJECTS)
        gc.enable()
        status: int = asyncio.run(module.main(arguments, config))
        sys.stdout.flush()
    except BackscrollError as error:
        print(f"backscroll: {printable(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except BrokenPipeError:  # This happens in `backscroll export | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        cause = f"{error.strerror}; " if isinstance(error, OSError) and error.strerror else ""
        print(f"backscroll: failed unexpectedly: {cause}{describe(error)}", file=sys.stderr)
        return 1
    finally:
        gc.freeze()  # Otherwise the exit would search every object for cycles.
    return status
