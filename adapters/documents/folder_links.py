"""Works out where a site builder publishes a folder's page."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote

_SETTINGS = {"mkdocs.y*ml": "mkdocs", "docusaurus.config.*": "docusaurus", "conf.py": "sphinx", "book.toml": "mdbook"}
_REPOSITORY = re.compile(r"//[^/]+/.+/(?:blob|tree|src/branch)/")
# Docusaurus leaves out a number that orders pages, but not a version or a date.
_NUMBER = re.compile(r"^\d++(?![-_.]\d)\s*+[-_.]++\s*+(?=[^-_.])")


@dataclass(frozen=True, slots=True)
class Builder:
    name: str = ""
    sources: str = ""  # The pages lie in this subfolder, whose name is no part of their addresses.
    html_names: bool = False


def builder_of(folder: Path, base: str) -> Builder:
    """Looks for a builder's settings in the folder and in the one above."""
    if _REPOSITORY.search(f"{base}/"):
        return Builder("repository")
    for place in (folder, folder.parent):
        for pattern, name in _SETTINGS.items():
            if file := next(place.glob(pattern), None):
                settings = file.read_text("utf-8", "replace")
                own = re.search(r"""(?m)^docs_dir: *["']?([^\s"']+)""", settings)
                sources = {"mkdocs": own[1] if own else "docs", "mdbook": "src"}.get(name, "")
                if name == "docusaurus" and base.rstrip("/").endswith("/docs"):
                    sources = "docs"
                flat = name in ("sphinx", "mdbook") or re.search(r"(?mi)^use_directory_urls: *false", settings)
                return Builder(name, sources if place == folder else "", bool(flat))
    return Builder()


def published(base: str, page: PurePosixPath, builder: Builder, fields: dict[str, str]) -> str:
    """`fields` is the page's front matter."""
    if not base or not page.is_relative_to(builder.sources):
        return ""
    return f"{base.rstrip('/')}/{quote(_path(page.relative_to(builder.sources), builder, fields), errors='replace')}"


def _path(page: PurePosixPath, builder: Builder, fields: dict[str, str]) -> str:
    suffix, folders, name = page.suffix.lower(), list(page.parent.parts), page.stem
    if builder.name == "repository":
        return str(page)
    if suffix == ".rst" or (builder.name == "sphinx" and suffix in (".md", ".txt")):
        return str(page.with_suffix(".html"))
    if suffix not in (".md", ".markdown", ".mdx"):
        return str(page)
    is_index = name.lower() in ("index", "readme")
    if builder.name == "docusaurus" or suffix == ".mdx":
        is_index = is_index or name.lower() == page.parent.name.lower()
        folders = [_NUMBER.sub("", folder) for folder in folders]
        if (slug := fields.get("slug", "")).startswith("/"):
            return ("docs" * (folders[:1] == ["docs"]) + slug).lstrip("/")
        return "/".join([*folders, slug or ("" if is_index else fields.get("id") or _NUMBER.sub("", name))])
    return "/".join([*folders, "" if is_index else name + (".html" if builder.html_names else "/")])
