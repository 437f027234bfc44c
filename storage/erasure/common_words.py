"""English words that turn up in talk on any subject, so that sharing one is no sign of repeating a message."""

from bot.domain.text.terms import terms

_WORDS = """
    able actually add ago agree ahead almost along already alright always another answer anybody anyone anything anyway
    anywhere around ask available away back bad become begin believe best better big bit bring call cannot case certain
    certainly change chat check cheers clear come continue cool correct could couple course current day definitely
    detail different early easy either else end enjoy enough even evening ever every everybody everyone everything
    exactly example explain fact far feel find fine first follow forget free full get give glad go going gonna good
    great guess half happen happy hard hear hello help helpful hey hi hope hour however idea important include indeed
    information instead issue keep kind know last late later least leave less let like likely little long look lot love
    make many matter may maybe mean mention message minute moment morning move much need never new next nice night
    nobody note nothing now often oh ok okay old one open option otherwise part people perhaps person place plan please
    point possible pretty probably problem put question quick quite rather read ready really reason remember right say
    second see seem send set share show simple since small somebody someone something sometimes soon sorry sound start
    still stop stuff suggest sure take talk tell thank thing think though time today together tomorrow tonight try turn
    two understand use useful usually wait want way week welcome well whether whole within without wonder work wrong
    yeah year yes yesterday yet
"""
_TERMS = frozenset(terms(_WORDS))


def is_everyday(term: str) -> bool:
    """A single character counts as everyday too, in any script."""
    return len(term) == 1 or term in _TERMS
