import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bot.domain.text.decoding import decode

WESTERN = ("café", "it’s fine", "José;12,50 €", "Größe,£5", "São João, ação", "Tickets cost £40, and the hotel £120")
CODE_PAGES = [
    *(("cp1252", text) for text in WESTERN),
    ("cp1250", "Michał wysłał książkę"),
    ("cp1250", "Schůzka je zítra ve tři hodiny, přijďte včas"),
    ("cp1250", "Hasło do szafki to 4711"),
    ("cp1251", "Привет всем"),
    ("cp1254", "Toplantı yarın saat üçte başlıyor"),
    ("cp1251", "Встреча завтра в три часа"),
    ("cp1253", "Η συνάντηση είναι αύριο στις τρεις"),
    ("cp932", "私は来週の土曜日に大阪へ引っ越します"),
    ("cp949", "회의는 내일 오후 세 시에 시작합니다"),
    ("gb18030", "这个问题已经解决了，谢谢你的帮助和支持"),
]
UNICODE = [(name, "name,price\nZoë,5 €\n") for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")]


@pytest.mark.parametrize(("encoding", "text"), CODE_PAGES + UNICODE)
def test_a_file_is_read_as_it_was_saved_however_little_of_it_tells(encoding, text):
    filler = "We should meet at the station.\r\n" * 3000
    for whole in (text, filler + text + filler):
        assert decode(whole.encode(encoding)) == whole


@settings(derandomize=True, max_examples=100)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
@example("\x1b[31mfailed\x1b[0m")
@example('<meta charset="windows-1252"> café')
def test_valid_utf8_is_never_misread(text):
    assert decode(text.encode()) == text


@pytest.mark.parametrize("data", [bytes(range(256)), b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", bytes(64)])
def test_what_is_not_text_gives_none(data):
    assert decode(data) is None
