"""Draws the knowledge graph. Uses no pyplot and no global settings, so any thread may call it."""

import io
import textwrap
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from adapters.charts import drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Text

Edge = tuple[str, str, str]
Point = tuple[float, float]

_LABEL_CHARACTERS = 40
_FALLBACK_FONTS = ("CJK", "Noto Sans", "Nanum", "Malgun", "Gothic Neo", "Hiragino", "YaHei", "WenQuanYi", "Unicode")
_COLUMN, _ROW, _TRUNK = 3.8, 0.55, 1.1  # inches
_DEPTH = 2  # Deeper trees are too wide for a chat window.
_LINE = "#8a97a8"


class _Box(NamedTuple):
    name: str
    point: Point
    children: tuple[tuple[str, "_Box"], ...]  # Each child comes with the relations that lead to it.


def draw_graph(edges: Sequence[Edge]) -> bytes | None:
    """Draws (subject, relation, object) edges as a PNG. Returns None if there are none or no font can show them."""
    from matplotlib.figure import Figure

    with drawing:
        if not edges or (fonts := _fonts_for(text for edge in edges for text in edge)) is None:
            return None
        trees, width, height = _lay_out(edges)
        figure = Figure(figsize=(width + 2.4, height + 1.0), dpi=110)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-1.2, width + 1.2), ylim=(height + 0.5, -0.5))
        axes.set_axis_off()
        for tree in trees:
            _draw(axes, tree, fonts)
        figure.savefig(picture := io.BytesIO(), format="png", facecolor="white")
    return picture.getvalue()


def _lay_out(edges: Sequence[Edge]) -> tuple[list[_Box], float, float]:
    """Lays out trees that grow to the right, a row for each leaf. A name may appear twice, so that no arrows cross."""
    waiting: dict[str, dict[str, list[str]]] = {}
    for start, relation, end in edges:
        waiting.setdefault(start, {}).setdefault(end, []).append(relation)
    points: list[Point] = []
    row = 0.0

    def grow(name: str, depth: int) -> _Box:
        nonlocal row
        ends = waiting.pop(name, {}) if depth < _DEPTH else {}
        children = tuple((", ".join(relations), grow(end, depth + 1)) for end, relations in ends.items())
        y = (children[0][1].point[1] + children[-1][1].point[1]) / 2 if children else row
        row += 0 if children else _ROW
        points.append((depth * _COLUMN, y))
        return _Box(name, points[-1], children)

    trees = []
    while waiting:
        trees.append(grow(max(waiting, key=lambda name: len(waiting[name])), 0))
        row += _ROW / 3
    return trees, max(x for x, _ in points), max(y for _, y in points)


def _draw(axes: "Axes", box: _Box, fonts: list[str]) -> "Text":
    def write(point: Point, text: str, size: int, frame: dict[str, str]) -> "Text":
        line = " ".join(text.split())
        shown = textwrap.fill(line if len(line) <= _LABEL_CHARACTERS else line[: _LABEL_CHARACTERS - 1] + "…", 22)
        return axes.text(*point, shown, size=size, bbox=frame, ha="center", va="center", family=fonts, parse_math=False)

    fill = "#dbe7fb" if box.children else "#f1f3f5"
    label = write(box.point, box.name, 10, {"boxstyle": "round,pad=0.4", "fc": fill, "ec": _LINE})
    for relations, child in box.children:
        target = _draw(axes, child, fonts)
        # The line runs along a shared trunk and then level into the child, so each relation has a row to itself.
        trunk, y = box.point[0] + _TRUNK, child.point[1]
        axes.plot((box.point[0], trunk, trunk), (box.point[1], box.point[1], y), color=_LINE, linewidth=1)
        arrow = {"arrowstyle": "-|>", "color": _LINE, "shrinkA": 0, "shrinkB": 5}
        axes.annotate("", (0, 0.5), (trunk, y), xycoords=target, textcoords="data", arrowprops=arrow, zorder=1)
        write((trunk + 0.8, y), relations, 8, {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none"})
    return label


def _fonts_for(texts: Iterable[str]) -> list[str] | None:
    missing = {ord(letter) for text in texts for letter in text if not letter.isspace()}
    chosen = []
    for family, path in _installed_fonts():
        if covered := missing & _glyphs(path):
            chosen.append(family)
            if not (missing := missing - covered):
                return chosen
    return None


@cache
def _installed_fonts() -> list[tuple[str, str]]:
    from matplotlib.font_manager import FontProperties, findfont, fontManager

    wide = sorted({font.name for font in fontManager.ttflist if any(part in font.name for part in _FALLBACK_FONTS)})
    return [(family, findfont(FontProperties(family=[family]))) for family in ("DejaVu Sans", *wide)]


@cache
def _glyphs(path: str) -> frozenset[int]:
    from matplotlib.font_manager import get_font

    return frozenset(get_font(path).get_charmap())
