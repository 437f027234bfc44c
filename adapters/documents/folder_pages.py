"""Finds the pages in a folder, each in one copy."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from adapters.documents.convert import SUFFIXES

_NEVER = {"node_modules", "site-packages", "lost+found", "__MACOSX", "_sources", "_static", "_templates"}
_OUTPUT = {"_build", "build", "_site", "site", "dist", "out", "public", "book", "html"}
_NO_PAGE = re.compile(r"(?:(?:\w+-)?requirements(?:-\w+)?|robots|CMakeLists)\.txt|(?:404|genindex.*)\.html")


def pages_in(root: Path) -> tuple[list[Path], list[Path]]:
    """Returns the pages and the subfolders that cannot be read, relative to the root, which must be resolved."""
    open_folder(root)
    unread: list[Path] = []
    pages = [path.relative_to(root) for path in _walk(root, unread)]
    sources = {page.with_suffix("") for page in pages if not _is_html(page)}
    names = {_name(page) for page in pages if not _is_html(page)}
    doubled = defaultdict[Path | None, list[bool]](list)
    for page in filter(_is_html, pages):
        doubled[_output(page)].append(_name(page) in names)
    built = {folder for folder, marks in doubled.items() if folder and sum(marks) * 2 >= len(marks)}
    return [
        page
        for page in pages
        if not (_output(page) in built and page.suffix not in (".md", ".mdx", ".rst"))
        and not (_is_html(page) and page.with_suffix("") in sources)
    ], [folder.relative_to(root) for folder in unread]


def open_folder(folder: Path) -> None:
    """Raises OSError unless it may be both listed and entered."""
    os.scandir(f"{folder}/.").close()


def _walk(root: Path, unread: list[Path]) -> Iterator[Path]:
    """A link to a folder is passed over: that is either outside the root, or is found under its own name."""
    found, links = set(), []
    for place, folders, files in os.walk(root, onerror=lambda error: unread.append(Path(error.filename))):
        try:
            open_folder(folder := Path(place))
        except OSError:
            unread.append(folder)
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not _is_left_out(folder / name))
        for path in (folder / name for name in sorted(files)):
            if is_page(path):
                if path.is_symlink():
                    links.append(path)
                elif path.is_file():
                    found.add(path)
                    yield path
    # A Kubernetes volume is made of links into a hidden folder of its own.
    for path in links:
        real = Path(os.path.realpath(path))
        if real.is_relative_to(root) and real not in found and is_page(real) and os.path.isfile(real):
            found.add(real)
            yield path


def is_page(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES and file.name[0] != "." and not _NO_PAGE.fullmatch(file.name)


def _is_left_out(folder: Path) -> bool:
    if folder.name[0] == "." or folder.name in _NEVER:
        return True
    if folder.name == "versioned_docs":
        return (folder.parent / "docs").is_dir()
    if folder.parent.name == "versioned_docs":
        return folder != max(folder.parent.iterdir(), key=lambda one: [*map(int, re.findall(r"\d+", one.name))])
    return folder.name == "i18n" and any(folder.glob("*/docusaurus-plugin-*"))


def _is_html(page: Path) -> bool:
    return SUFFIXES[page.suffix.lower()] == "html"


def _output(page: Path) -> Path | None:
    return next((folder for folder in reversed(page.parents) if folder.name in _OUTPUT), None)


def _name(page: Path) -> str:
    """Builders turn `02-setup.md` into `setup.html` or `setup/index.html`."""
    name = page.parent.name if page.stem.lower() in ("index", "readme") else page.stem
    return "" if name in (*_OUTPUT, "docs") else name.lstrip("0123456789-_").lower()
