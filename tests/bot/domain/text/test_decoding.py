import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.text.decoding import decode, encoding_of

WESTERN = ("café", "it’s fine", "José;12,50 €", "Größe,£5", "São João, ação", "25°C ± 2", "€", "ÅÄÖ åäö", "„Äpfel“")
SAMPLES = [
    *(("cp1252", text) for text in WESTERN),
    ("cp1252", "it’s, don’t, I’m, we’ve, you’re, I’ll, he’d"),
    ("cp932", "名前,値段\nりんご,100\n"),
    ("cp932", "コンピューターのパスワードをリセットしてください"),
    ("cp949", "회의는 내일 오후 세 시에 시작합니다"),
    ("gb18030", "这个问题已经解决了，谢谢你的帮助和支持"),
    *((name, "name,price\nZoë,5 €\n") for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
]


@pytest.mark.parametrize(("encoding", "text"), SAMPLES)
def test_a_file_is_read_as_it_was_saved_however_little_of_it_tells(encoding, text):
    filler = "plain,1\r\n" * 3000
    for whole in (text, filler + text + filler * 2):
        assert decode(whole.encode(encoding)) == whole


@settings(derandomize=True, max_examples=300)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_valid_utf8_is_never_misread(text):
    assert decode(text.encode()) == text


def test_utf8_with_a_stray_byte_stays_utf8():
    assert decode("Zoë paid the bill at the caf".encode() + b"\xe9") == "Zoë paid the bill at the caf\ufffd"


@pytest.mark.parametrize(("encoding", "text"), [("cp1251", "Встреча завтра в три часа"), ("cp1250", "Michał wysłał")])
def test_another_code_page_is_not_guessed_at(encoding, text):
    assert encoding_of(text.encode(encoding)) is None


@pytest.mark.parametrize(
    "data", [bytes(range(256)), b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", bytes(64), b"\x81\x8d" * 9 + b"\xff"]
)
def test_what_is_not_text_gives_none(data):
    assert decode(data) is None
