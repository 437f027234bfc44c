import pytest

from adapters.slack import markdown
from bot.domain.citations import with_links, without_numbers
from bot.domain.text.splitting import split

LINKS = {number: f"[[{number}]](https://chat.invalid/{number})" for number in (1, 2, 3)}
ONE, TWO, THREE = LINKS.values()


def link(number, _):
    return LINKS[number]


@pytest.mark.parametrize(
    ("written", "shown", "stored"),
    [
        ("Friday [3].", f"Friday {THREE}.", "Friday."),
        ("[3] says so", f"{THREE} says so", "(link) says so"),
        ("Both [1][2] and [1, 2].", f"Both {ONE}{TWO} and {ONE}{TWO}.", "Both and (link)."),
        ("周五[3]。금요일【1，2】", f"周五{THREE}。금요일{ONE}{TWO}", "周五。금요일"),
        ("Done![1] Yes.[2] (so)[3]", f"Done! {ONE} Yes.{TWO} (so){THREE}", "Done! Yes. (so)"),
        ("See [1][987]", f"See {ONE}[987]", "See [987]"),
        ("`a` [1] `b`", f"`a` {ONE} `b`", "`a` `b`"),
        ("```\nx [1]\n``` [2]", f"```\nx [1]\n``` {TWO}", "```\nx [1]\n```"),
        ("Yes [1-3], no [1–2]", f"Yes {ONE}{TWO}{THREE}, no {ONE}{TWO}", "Yes, no"),
        ("So [^1] [[2]] [Source 3] 【1†source】 [1; 2]", f"So {ONE} {TWO} {THREE} {ONE} {ONE}{TWO}", "So"),
        ("Joon【1】, 4711【2†L3-L5】, Ada[^3]", f"Joon{ONE}, 4711{TWO}, Ada{THREE}", "Joon, 4711, Ada"),
        ("Joon[^1^][2], Ada[cite: 1 and 3]", f"Joon{ONE}{TWO}, Ada{ONE}{THREE}", "Joon, Ada"),
        ("4711[1], Ada［２］, Sol<sup>[3]</sup>", f"4711{ONE}, Ada{TWO}, Sol{THREE}", "4711, Ada, Sol"),
        ("Joon[^1, ^2], Ada【 3 】", f"Joon{ONE}{TWO}, Ada{THREE}", "Joon, Ada"),
        ("According to [1], yes", f"According to {ONE}, yes", "According to (link), yes"),
        ("So:\n\n    - yes [1]", f"So:\n\n    - yes {ONE}", "So:\n\n    - yes"),
        ("Monday [1](not Friday)", f"Monday {ONE}(not Friday)", "Monday(not Friday)"),
    ],
)
def test_a_cited_number_is_shown_as_a_link_and_not_stored(written, shown, stored):
    assert (with_links(written, LINKS, link), without_numbers(written, LINKS)[0]) == (shown, stored)


@pytest.mark.parametrize(
    "text",
    [
        "list[3] and grid[1][2] and m[i][1] and a_[2] and v2[1] and `x[^1]`",
        "`codes [3]` and ``a ` [1]``",
        "```py\nx = [1, 2]\n",  # as a draft has it
        "~~~\n[1]\n~~~",
        "[987], [1, 987] and [0]",
        r"\[1] and [1](https://example.invalid)",
        "Half written [1",
        "[[1]](https://example.invalid), [0-9] and [3-1]",
        "So:\n\n    x = [1]\n    y = [2]\n",
    ],
)
def test_other_brackets_stay_as_they_are(text):
    assert (with_links(text, LINKS, link), without_numbers(text, LINKS)) == (text, (text, []))


def test_numbers_are_listed_once_in_the_order_in_which_they_are_cited():
    assert without_numbers("A [3], b [1, 3].", LINKS)[1] == [3, 1]


def test_a_link_is_never_cut_and_slack_shows_it():
    for limit in range(40, 80):
        assert any(THREE in part for part in split(with_links("周五" * 25 + "[3]" + "周五" * 25, LINKS, link), limit))
    assert "<https://chat.invalid/3|[3]>" in str(markdown.sections(f"Friday {THREE}"))


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Hello. It was Monday [1], then Friday.[2]", ["It was Monday", ", then Friday."]),
        ("Hello. According to [1], it is v2.1 now. Bye", ["According to, it is v2.1 now"]),
        ("你好。改到周五。[1][2]", ["改到周五", "改到周五"]),
    ],
)
def test_a_citation_comes_with_the_words_that_it_backs(text, sentences):
    seen = []
    with_links(text, LINKS, lambda _, sentence: seen.append(sentence) or "")
    assert seen == sentences
