"""Counts the work that a function does, so that a test of cost gives the same result on any machine.

It counts calls; the characters that `str` methods pass over; the steps of regular expressions, by a model of a
backtracking engine; and the sorting of combining marks in `unicodedata.normalize`.

It cannot see a loop that calls nothing; operators such as slicing, `+=` and `in`; or the inside of other C and Rust
code, such as tiktoken, the stemmer and SQLite. A pattern is seen only if a module holds it or compiles it in passing,
and one that runs backwards is counted forwards. `python -m benchmarks.text_cost` times all of those.
"""

import re
import sys
import unicodedata
from contextlib import contextmanager
from functools import cache
from itertools import groupby

import pytest
import regex

from .backtracking import Matcher

_PACKAGES = ("bot", "adapters", "storage", "markdown_it")
_PASSES = frozenset(
    ("lower", "casefold", "split", "splitlines", "replace", "translate", "encode", "count", "partition")
)
_METHODS = ("match", "fullmatch", "search", "findall", "finditer", "split", "sub", "subn")
_matcher = cache(Matcher)


class _Pattern:
    def __init__(self, pattern, meter):
        self._pattern, self._meter = pattern, meter

    def __getattr__(self, name):
        real, pattern = getattr(self._pattern, name), self._pattern
        if name not in _METHODS or isinstance(pattern.pattern, bytes):
            return real

        def counted(*arguments, **options):
            where = arguments[1:2] if name.startswith("sub") else arguments[: 1 if name == "split" else 3]
            where = [value for value in (*where, options.get("pos")) if value is not None]
            with self._meter.aside():
                self._meter.work += _matcher(pattern.pattern, pattern.flags).steps(name, *where)
            return real(*arguments, **options)

        return counted


class Meter:
    def __init__(self, patch):
        self.work, self._normalize = 0, unicodedata.normalize
        patch.setattr(unicodedata, "normalize", self._normalizing)
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] in _PACKAGES:
                for key, value in list(vars(module).items()):
                    if not key.startswith("__") and (counted := self._counted(value)) is not value:
                        patch.setattr(module, key, counted)
        for module in (re, sys.modules[regex.compile.__module__]):
            patch.setattr(module, "_compile", self._compiling(module._compile))

    def of(self, function, text):
        self.work = 0
        sys.setprofile(self._called)
        try:
            function(text)
        finally:
            sys.setprofile(None)
        return self.work

    @contextmanager
    def aside(self):
        """For the meter's own work."""
        before = sys.getprofile()
        sys.setprofile(None)
        try:
            yield
        finally:
            sys.setprofile(before)

    def _called(self, frame, event, function):
        if event == "call":
            self.work += 1
        elif event == "c_call":
            passes = function.__name__ in _PASSES and isinstance(function.__self__, str | bytes)
            self.work += 1 + (len(function.__self__) if passes else 0)

    def _counted(self, value):
        if isinstance(value, re.Pattern | regex.Pattern):
            return _Pattern(value, self)
        if type(value) is type(len) and isinstance(value.__self__, re.Pattern):
            return getattr(_Pattern(value.__self__, self), value.__name__)
        if type(value) in (list, tuple, dict):
            items = list(value.values() if type(value) is dict else value)
            counted = list(map(self._counted, items))
            if any(new is not old for new, old in zip(counted, items, strict=True)):
                return dict(zip(value, counted, strict=True)) if type(value) is dict else type(value)(counted)
        return value

    def _compiling(self, real):
        def compiling(*arguments):
            if not sys.getprofile():
                return real(*arguments)
            with self.aside():
                return _Pattern(real(*arguments), self)

        return compiling

    def _normalizing(self, form, text):
        """CPython sorts each run of marks by insertion."""
        with self.aside():
            pieces = "".join(self._normalize(form.replace("C", "D"), character) for character in text)
            runs = groupby(pieces, key=lambda piece: unicodedata.combining(piece) > 0)
            self.work += sum(len(list(run)) ** (2 if marks else 1) for marks, run in runs)
        return self._normalize(form, text)


@pytest.fixture
def meter(monkeypatch):
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(50_000)  # the model of the engine recurses for each repeat of a group
    yield Meter(monkeypatch)
    sys.setrecursionlimit(limit)
