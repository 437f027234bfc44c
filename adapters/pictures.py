"""Draws the knowledge graph. Uses no pyplot and no global settings, so any thread may call it."""

import io
import math
import textwrap
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Edge = tuple[str, str, str]
Point = tuple[float, float]

_LABEL_CHARACTERS = 40
_FALLBACK_FONTS = ("CJK", "Noto Sans", "Nanum", "Malgun", "Gothic Neo", "Hiragino", "YaHei", "WenQuanYi", "Unicode")
_COLUMN, _ROW = 3.4, 0.62  # inches
_drawing = threading.Lock()  # matplotlib's font objects are shared


def draw_graph(edges: Sequence[Edge]) -> bytes | None:
    """A PNG of (subject, relation, object) edges. None if there are none, or no font here has their letters."""
    from matplotlib.figure import Figure

    with _drawing:
        if not edges or (fonts := _fonts_for(text for edge in edges for text in edge)) is None:
            return None
        points = _lay_out(edges)
        width, height = (max(point[axis] for point in points.values()) for axis in (0, 1))
        figure = Figure(figsize=(width + 2.4, height + 1.0), dpi=110)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-1.2, width + 1.2), ylim=(height + 0.5, -0.5))
        axes.set_axis_off()
        _draw(figure, axes, edges, points, fonts)
        figure.savefig(picture := io.BytesIO(), format="png", facecolor="white")
    return picture.getvalue()


def _lay_out(edges: Sequence[Edge]) -> dict[str, Point]:
    """Trees that grow to the right with one row for each leaf, so that no two labels overlap."""
    points: dict[str, Point] = {}
    rows = 0.0

    def grow(node: str, depth: int) -> None:
        nonlocal rows
        children = [end for end in dict.fromkeys(end for start, _, end in edges if start == node) if end not in seen]
        seen.update(children)
        for child in children:
            grow(child, depth + 1)
        row = (points[children[0]][1] + points[children[-1]][1]) / 2 if children else rows * _ROW
        points[node] = (depth * _COLUMN, row)
        rows += not children

    seen: set[str] = set()
    objects = {end for _, _, end in edges}
    starts = [start for start, _ in Counter(start for start, _, _ in edges).most_common()]
    for root in sorted(starts, key=objects.__contains__):
        if root not in seen:
            seen.add(root)
            grow(root, 0)
            rows += 0.3
    return points


def _draw(figure: "Figure", axes: "Axes", edges: Sequence[Edge], points: dict[str, Point], fonts: list[str]) -> None:
    from matplotlib.patches import FancyArrowPatch

    def write(point: Point, text: str, size: int, colour: str, box: dict[str, object]) -> object:
        line = " ".join(text.split())
        shown = textwrap.fill(line if len(line) <= _LABEL_CHARACTERS else line[: _LABEL_CHARACTERS - 1] + "…", 22)
        label = axes.text(*point, shown, size=size, color=colour, bbox=box, ha="center", va="center", family=fonts)
        label.set_parse_math(False)
        return label.get_bbox_patch()

    subjects, boxes = {start for start, _, _ in edges}, {}
    for node, point in points.items():
        fill = "#dbe7fb" if node in subjects else "#f1f3f5"
        boxes[node] = write(point, node, 10, "#1b1f24", {"boxstyle": "round,pad=0.4", "fc": fill, "ec": "#8a97a8"})
    figure.draw_without_rendering()  # sizes the boxes, at which the arrows stop
    relations: dict[tuple[str, str], list[str]] = {}
    for start, relation, end in edges:
        relations.setdefault((start, end), []).append(relation)
    for (start, end), labels in relations.items():
        (x0, y0), (x1, y1) = points[start], points[end]
        # Within a column, a straight arrow would run through the boxes between.
        bend = 0.0 if x1 > x0 else 0.7 / max(1.0, math.dist((x0, y0), (x1, y1)) / 2)
        arrow = FancyArrowPatch((x0, y0), (x1, y1), arrowstyle="-|>", mutation_scale=12, color="#8a97a8")
        arrow.set(patchA=boxes[start], patchB=boxes[end], connectionstyle=f"arc3,rad={bend}")
        axes.add_patch(arrow)
        along = 0.5 if bend else 0.58
        middle = (x0 + (x1 - x0) * along - (y1 - y0) * bend / 2, y0 + (y1 - y0) * along + (x1 - x0) * bend / 2)
        write(middle, ", ".join(labels), 8, "#4a5565", {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none"})


def _fonts_for(texts: Iterable[str]) -> list[str] | None:
    missing = {ord(letter) for text in texts for letter in text if not letter.isspace()}
    chosen = []
    for family, path in _installed():
        if covered := missing & _letters(path):
            chosen.append(family)
            if not (missing := missing - covered):
                return chosen
    return None


@cache
def _installed() -> list[tuple[str, str]]:
    from matplotlib.font_manager import FontProperties, findfont, fontManager

    wide = sorted({font.name for font in fontManager.ttflist if any(part in font.name for part in _FALLBACK_FONTS)})
    return [(family, findfont(FontProperties(family=[family]))) for family in ("DejaVu Sans", *wide)]


@cache
def _letters(path: str) -> frozenset[int]:
    from matplotlib.font_manager import get_font

    return frozenset(get_font(path).get_charmap())
