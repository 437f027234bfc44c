import pytest

from bot.domain.text.terms import terms
from bot.domain.text.word_forms import to_index, to_look_up


def finds(asked, said):
    held = {*terms(said), *to_index(said, terms(said))}
    return all(held & to_look_up(term) for term in terms(asked))


SAME = """
    hasło/haslo điện/dien Işık/ışık KAPI/kapı København/kobenhavn کلید/كليد الدوري/الدورى المزرعة/المزرعه
    جمــــــــيل/جميل
    ٤٧١١/4711 ۴۷۱۱/٤٧١١ ४७११/4711 estação/estações estacao/estações reunión/reuniones Rechnung/Rechnungen Haus/Häuser
    cheval/chevaux gatto/gatti hasło/hasłem toplantı/toplantılar talo/talossa миграция/миграции новый/новая
    пароль/паролі συνάντηση/συναντήσεις كتاب/الكتاب کتاب/کتابها किताब/किताबें
"""


@pytest.mark.parametrize("pair", SAME.split())
def test_a_word_finds_its_other_spellings_and_forms(pair):
    one, other = pair.split("/")
    assert finds(one, other) and finds(other, one)


@pytest.mark.parametrize(("asked", "said"), [("hasło", "the haslo is here"), ("4711", "the code is ٤٧١١")])
def test_a_spelling_is_found_within_english_too(asked, said):
    assert finds(asked, said)


@pytest.mark.parametrize(
    ("asked", "said"),
    [("server", "they serve lunch"), ("contrato", "contraseña"), ("миграция", "мигрень"), ("12345678", "12345679")],
)
def test_a_word_that_only_begins_alike_is_not_found(asked, said):
    assert not finds(asked, said)
