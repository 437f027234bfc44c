import pytest

from bot.documents.pieces import pieces
from bot.domain.documents import Document, Section

HOURS = Section(("Gym", "Hours"), "hours", "It opens at six.")


def cut(*sections):
    return pieces(Document("Club", sections))


@pytest.mark.parametrize(
    ("start", "row", "end"),
    [
        ("```python\n", "print({})\n", "```"),
        ("| size | fee |\n| --- | --- |\n", "| {} | free |\n", ""),
        ("", "更衣室の{}番は無料です。", ""),
    ],
)
def test_each_piece_of_a_long_section_can_be_read_alone(start, row, end):
    rows = [row.format(number) for number in range(300)]
    found = cut(Section(("Fees",), "fees", start + "".join(rows) + end))
    assert len(found) > 2 and all(any(one.strip() in piece.text for piece in found) for one in rows)
    for text, anchor in found:
        assert text.startswith(f"Club › Fees\n{start}") and text.endswith(end)
        assert anchor == "fees" and len(text.encode()) < 1100


def test_an_edit_leaves_the_pieces_of_other_sections():
    before, after = (cut(Section(("Fees",), "fees", "It is free. " * times), HOURS) for times in (1, 200))
    assert before[-1] == after[-1] == ("Club › Gym › Hours\nIt opens at six.", "hours")


def test_a_tiny_section_is_joined_unless_a_link_can_lead_to_it():
    found = cut(Section(("Pool",), "", "It is deep."), Section(("Sauna",), "", "It is hot."), HOURS)
    assert [one.text.count("It ") for one in found] == [2, 1]
