"""Reads and changes `.env`."""

import io
import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from dotenv.parser import parse_stream

from bot.domain.errors import InputError
from bot.domain.text.decoding import decode, encoding_of

PATH = Path(".env")


def read(path: Path = PATH) -> dict[str, str]:
    try:
        return _parse(path.read_bytes(), path) if path.is_file() else {}
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None


def write(changes: Mapping[str, str], path: Path = PATH) -> None:
    """Sets these variables in one step, for the file's owner alone. A line that is replaced stays as a comment.

    The library's own `set_key` would change line ends, encodings and `export`, and drop comments.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is not a plain file, so I cannot write it")
    try:
        old = target.read_bytes() if target.exists() else b""
        held = _parse(old, path)
        changes = {name: value for name, value in changes.items() if value != held.get(name, "")}
        encoding = (encoding_of(io.BytesIO(old)) if not old.isascii() or b"\0" in old else None) or "utf-8"
        new = _changed(old.decode(encoding, "surrogateescape"), changes).encode(encoding, "surrogateescape")
        if _parse(new, path) != held | changes:
            raise UnicodeError
        _replace(target, new)
    except UnicodeError:
        raise InputError(f"{path} cannot be changed without harm: save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from None


def _parse(data: bytes, path: Path) -> dict[str, str]:
    if (text := decode(data)) is None:
        raise InputError(f"{path} cannot be read: save it as UTF-8")
    found = {}
    for binding in parse_stream(io.StringIO(text, newline=None)):
        if binding.error or (binding.key and binding.value is None):
            original = binding.original.string
            line = binding.original.line + original[: len(original) - len(original.lstrip())].count("\n")
            raise InputError(f"{path}, line {line}: write NAME=value, and close any quotes")
        if binding.key and binding.value is not None:
            if "\ufffd" in binding.value:  # A key with one wrong letter is worse than none.
                raise InputError(f"{path} has a letter in {binding.key} that cannot be read: save it as UTF-8")
            found[binding.key] = binding.value
    return found


def _changed(text: str, changes: Mapping[str, str]) -> str:
    newline = found[0] if (found := re.search(r"\r\n|\r|\n", text)) else os.linesep
    if changes and text and not text.endswith(("\r", "\n")):
        text += newline
    bindings = list(parse_stream(io.StringIO(text, newline="")))
    parts = [binding.original.string for binding in bindings]
    last = {binding.key: number for number, binding in enumerate(bindings)}  # A later line wins over an earlier one.
    for name, value in changes.items():
        line = f"{name}={_quoted(value)}{newline}"
        if name not in last:
            parts.append(line)
            continue
        part = parts[last[name]]
        space, old = part.removesuffix(part.lstrip()), part.lstrip()
        kept = old.splitlines(keepends=True) if bindings[last[name]].value or "#" in old else []
        parts[last[name]] = space + "".join(f"# {one}" for one in kept) + "export " * old.startswith("export") + line
    return "".join(parts)


def _quoted(value: str) -> str:
    """`docker run --env-file` takes quotes as part of a value, so there are none unless they are needed."""
    return value if re.fullmatch(r"[\w.:/@+=,%-]*", value) else "'" + re.sub(r"['\\]", r"\\\g<0>", value) + "'"


def _replace(target: Path, data: bytes) -> None:
    with tempfile.TemporaryDirectory(prefix=".env.", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if os.name == "posix":
            with suppress(FileNotFoundError, PermissionError):  # Under sudo, the file must stay its owner's.
                os.chown(draft, target.stat().st_uid, target.stat().st_gid)
        draft.replace(target)
    if os.name == "posix":  # A database key must be on the disk before anything is encrypted with it.
        descriptor = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
