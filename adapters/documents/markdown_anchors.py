"""Makes the anchors that site builders give to headings which have none of their own."""

import re
import unicodedata
from collections import Counter

import regex


class Anchors:
    """GitHub and Docusaurus share one rule, and MkDocs has another."""

    def __init__(self, *, mkdocs: bool) -> None:
        self._mkdocs = mkdocs
        self._taken = {""} if mkdocs else set[str]()
        self._repeats = Counter[str]()

    def of(self, heading: str) -> str:
        if self._mkdocs:
            letters = "".join(unicodedata.normalize("NFKD", letter) for letter in heading)
            slug = re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", letters, flags=re.ASCII).strip().lower())
        else:
            slug = regex.sub(r"[^\p{L}\p{M}\p{Nd}\p{Pc} -]", "", heading.lower()).replace(" ", "-")
        anchor = slug
        while anchor in self._taken:
            self._repeats[slug] += 1
            anchor = f"{slug}{'_' if self._mkdocs else '-'}{self._repeats[slug]}"
        self._taken.add(anchor)
        return anchor
