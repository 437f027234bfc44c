"""Turns reStructuredText into HTML, keeping the text of Sphinx's roles and directives without running Sphinx."""

import re
from typing import Any

from docutils import nodes
from docutils.core import publish_parts
from docutils.parsers.rst import Directive, directives, roles
from docutils.transforms import Transform
from docutils.writers import html5_polyglot

from bot.domain.errors import InputError

_SETTINGS = {
    "_disable_config": True,
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "report_level": 5,
    "halt_level": 5,
    "warning_stream": False,
    "auto_id_prefix": "id",  # Sphinx names the anchors of repeated and non-Latin headings so.
    "traceback": True,
    "doctitle_xform": False,
    "docinfo_xform": False,
    "initial_header_level": 1,
    "syntax_highlight": "none",
    "strip_comments": True,
    "stylesheet_path": [],
    "line_length_limit": 100_000,
}
_DOCUTILS = {"csv-table", "list-table", "table", "replace", "unicode"}  # These are left to docutils.
_HIDDEN = {"contents", "currentmodule", "default-domain", "default-role", "highlight", "image", "include", "index"}
_HIDDEN |= {"literalinclude", "meta", "moduleauthor", "raw", "role", "sectionauthor", "tabularcolumns", "toctree"}
_HIDDEN |= {"testcleanup", "testsetup", "sectnum", "program"}
_CODE = {"code", "code-block", "console", "doctest", "math", "parsed-literal", "productionlist", "sourcecode"}
_CODE |= {"testcode", "testoutput", "prompt", "ipython", "mermaid", "graphviz"}
_UNLABELLED = {"container", "figure", "glossary", "hlist", "only", "rst-class", "grid"}
_LABELS = {"versionadded": "Added in version", "versionchanged": "Changed in version", "seealso": "See also"}
_LABELS |= {"deprecated": "Deprecated since version", "rubric": "", "admonition": "", "topic": "", "tab": ""}
_OPTION = re.compile(r":([\w-]+):(?: (.*)|$)")
_WORDS = {"abbr", "dfn", "doc", "emphasis", "guilabel", "menuselection", "ref", "strong", "sub", "sup", "term"}


def rst_to_html(text: str) -> str:
    try:
        return f"<main>{publish_parts(text, writer=_Writer(), settings_overrides=_SETTINGS)['body']}</main>"
    except Exception as error:  # docutils raises whatever comes on input that it did not expect.
        raise InputError(f"its reStructuredText cannot be parsed ({type(error).__name__})") from None


class _KeepText(Transform):
    """docutils moves what it cannot parse, such as a misaligned table, into an error that is not shown."""

    default_priority = 860  # Errors are taken out at 870.

    def apply(self) -> None:
        for error in list(self.document.findall(nodes.system_message)):
            if error["level"] >= 3 and (source := error.next_node(nodes.literal_block)):
                error.replace_self(nodes.literal_block(text=source.astext()))
        for literal in self.document.findall(nodes.literal):
            literal["classes"].append("code")  # Otherwise it is written as a <span>.


class _Writer(html5_polyglot.Writer):
    def get_transforms(self) -> list[type[Transform]]:
        return [*super().get_transforms(), _KeepText]


class _AnyDirective(Directive):
    has_content = True

    def run(self) -> list[nodes.Node]:
        name, lines = self.name.lower().rpartition(":")[2], self.content
        if name in _HIDDEN:
            return []
        argument = lines[0] if self.block_text.partition("\n")[0].partition("::")[2].strip() else ""
        start, shown = int(bool(argument)), list[nodes.Node]()
        while start < len(lines) and (option := _OPTION.match(lines[start])):
            if option[1] in ("caption", "synopsis"):
                shown.append(nodes.paragraph(text=option[2] or ""))
            start += 1
        if name in _CODE:
            return [*shown, nodes.literal_block(text="\n".join(lines[start:]).strip("\n") or argument)]
        if name not in _UNLABELLED:
            label = _LABELS.get(name, name.capitalize() + ":")
            while argument and start < len(lines) and lines[start]:  # The argument goes on to an empty line.
                start += 1
            argument = " ".join(line for line in lines[:start] if not _OPTION.match(line))
            words, _ = self.state.inline_text(f"{label} {argument}".strip(), self.lineno)
            shown.insert(0, nodes.paragraph("", "", *words))
        body = nodes.container()
        self.state.nested_parse(lines[start:], self.content_offset + start, body)
        return [*shown, body]


def _any_role(name: str, raw: str, text: str, *_: Any) -> tuple[list[nodes.Node], list[nodes.Node]]:
    text, name = text.replace("\0", ""), name.rpartition(":")[2]
    if text.endswith(">") and (title := text.rpartition("<")[0].strip()):
        text = title
    elif text.startswith("~"):
        text = text[1:].rpartition(".")[2]
    if name in ("pep", "rfc"):
        return [nodes.Text(f"{name.upper()} {text}")], []
    return [nodes.Text(text) if name in _WORDS else nodes.literal(raw, text.removeprefix("!"))], []


def _directive(name: str, *rest: Any, own: Any = directives.directive) -> Any:
    return own(name, *rest) if name.lower() in _DOCUTILS else (_AnyDirective, [])


# docutils has no hook for names that it does not know, so Sphinx too replaces these two functions.
directives.directive = _directive  # type: ignore[assignment]
roles.role = lambda *_: (_any_role, [])  # type: ignore[assignment]
