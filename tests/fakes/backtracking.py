"""Counts the steps that a backtracking engine takes over a text. `re` and `regex` keep no such count."""

import re
import sys
from functools import cache
from re import _compiler, _parser

import regex

_GRAPHEME = "\U0010fffd"  # stands for `\X`, which `re` cannot parse
_FLAGS = regex.compile(r"\p{RI}*", regex.REVERSE)
_ONE_CHARACTER = ("LITERAL", "NOT_LITERAL", "ANY", "IN")


@cache
def _ranges(name):
    every = "".join(map(chr, range(0x20000)))
    return "".join(f"{run[0]}-{run[-1]}" for run in regex.findall(name + "+", every))


def _for_re(pattern):
    def translated(token):
        if token[0] == r"\X":
            return _GRAPHEME
        inside = re.sub(r"\\p\{\w+\}", lambda name: _ranges(name[0]), token[0])
        return f"[{inside}]" if token[0].startswith(r"\p") else inside

    return re.sub(r"\[(?:\\.|[^\]])+\]|\\p\{\w+\}|\\.", translated, pattern)


class Matcher:
    """Each piece of the pattern becomes a function that takes a position, and gives the match's end or None."""

    def __init__(self, pattern, flags):
        self._tree = _parser.parse(_for_re(pattern), flags & (re.I | re.M | re.S | re.X))
        self._match = self._sequence(self._tree, _done)
        self._whole = self._sequence(self._tree, lambda at: at if at == self._end else None)

    def steps(self, method, text, start=0, end=sys.maxsize):
        self._text, self._end, self._groups, self._steps = text, min(end, len(text)), {}, 0
        if method in ("match", "fullmatch"):
            (self._match if method == "match" else self._whole)(start)
            return self._steps
        while start <= self._end:
            if (found := self._match(start)) is not None and method == "search":
                break
            start = max(found or 0, start + 1)
        return self._steps

    def _native(self, item):
        return _compiler.compile(_parser.SubPattern(self._tree.state, [item])).match

    def _sequence(self, items, then):
        for item in reversed(list(items)):
            then = self._piece(item, then)
        return then

    def _piece(self, item, then):
        kind, value = item[0].name, item[1]
        if kind == "LITERAL" and value == ord(_GRAPHEME):
            return self._grapheme(then)
        if kind in (*_ONE_CHARACTER, "AT"):
            return self._simple(self._native(item), then)
        if kind.endswith("_REPEAT"):
            return self._repeat(kind, *value, then)
        if kind == "BRANCH":
            options = [self._sequence(option, then) for option in value[1]]
            return lambda at: _first(options, at)
        if kind == "SUBPATTERN":
            return self._group(value[0], value[3], then)
        if kind == "GROUPREF":
            return self._simple(lambda *where: re.compile(re.escape(self._groups.get(value, ""))).match(*where), then)
        if kind in ("ASSERT", "ASSERT_NOT"):
            return self._look(*value, kind == "ASSERT", then)
        raise NotImplementedError(kind)

    def _simple(self, match, then):
        def step(at):
            self._steps += 1
            return then(found.end()) if (found := match(self._text, at, self._end)) else None

        return step

    def _grapheme(self, then):
        def step(at):
            if regex.compile(r"\p{RI}").match(self._text, at):  # `regex` counts the flags before it, to pair them
                self._steps += len(_FLAGS.match(self._text, 0, at)[0])
            return one(at)

        one = self._simple(regex.compile(r"\X").match, then)
        return step

    def _group(self, number, items, then):
        starts = []

        def close(at):
            self._groups[number] = self._text[starts[-1] : at]
            return then(at)

        def step(at):
            starts.append(at)
            found = inner(at)
            starts.pop()
            return found

        inner = self._sequence(items, close)
        return step

    def _look(self, direction, items, wanted, then):
        inner, (least, most) = self._sequence(items, _done), items.getwidth()

        def step(at):
            if direction > 0:
                holds = inner(at) is not None
            else:
                holds = any(inner(at - back) == at for back in range(least, min(most, at) + 1))
            return then(at) if holds == wanted else None

        return step

    def _repeat(self, kind, least, most, items, then):
        if len(items) == 1 and items[0][0].name in _ONE_CHARACTER:
            return self._run(kind, least, self._native((_parser.MAX_REPEAT, (0, most, items))), then)
        if kind == "POSSESSIVE_REPEAT":
            greedy = self._repeat("MAX_REPEAT", least, most, items, _done)
            return lambda at: None if (end := greedy(at)) is None else then(end)

        @cache
        def again(done):
            """Only as many counts as the bounds can tell apart."""
            following = min(done + 1, least) if most == _parser.MAXREPEAT else done + 1
            more = self._sequence(items, lambda at: again(following)(at))
            options = [more] * (done < most) + [then] * (done >= least)
            return lambda at: _first(options[:: -1 if kind == "MIN_REPEAT" else 1], at)

        return again(0)

    def _run(self, kind, least, match, then):
        def step(at):
            end = match(self._text, at, self._end).end()
            ends = range(at + least, end + 1)
            self._steps += 1 if kind == "MIN_REPEAT" else end - at + 1
            for stop in ends if kind == "MIN_REPEAT" else ends[::-1] if kind == "MAX_REPEAT" else ends[-1:]:
                if (found := then(stop)) is not None:
                    return found
            return None

        return step


def _done(at):
    return at


def _first(options, at):
    for option in options:
        if (found := option(at)) is not None:
            return found
    return None
