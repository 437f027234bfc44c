import pytest

from bot.attachments import all_files, pictures, read_images, with_attachments, with_file_names
from bot.domain import limits
from bot.domain.messages import Attachment, Author, Said
from bot.domain.model_calls import Image

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(20)


def file(name, data, media_type=""):
    async def read():
        return data

    return Attachment(name, media_type, len(data), read)


def said(text, *files, forwards=()):
    return Said("1", Author("", ""), text, 0, attachments=files, forwards=forwards)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("a.webp", "image/webp"),
        ("a.png", ""),
        ("blob", ""),
        ("blob", "application/octet-stream"),
        ("a.heic", "image/heic"),
        ("a.jpg", "application/pdf"),
        ("a.txt", "text/plain"),
    ],
)
async def test_an_image_is_sent_as_what_its_bytes_are(name, label):
    read = await with_attachments(said("", file(name, PNG, label)), True)
    assert read.text == f"[attached image: {name}]"
    assert await read_images(pictures(all_files(read))) == (Image("image/png", PNG),)


@pytest.mark.parametrize(("name", "label"), [("a.png", "image/png"), ("a.png", ""), ("a.txt", "image/png")])
@pytest.mark.parametrize("data", [b"", b"<html>Not found</html>"])
async def test_what_only_claims_to_be_an_image_is_not_sent_as_one(name, label, data):
    read = await with_attachments(said("", file(name, data, label)), True)
    assert await read_images(pictures(all_files(read))) == ()


async def test_a_csv_in_windows_1252_keeps_its_accents_and_currency_signs():
    read = await with_attachments(
        said("", file("a.csv", "Café à la crème;5 €\r\nThé glacé;4 €".encode("cp1252"))), False
    )
    assert read.text == "[attached file: a.csv]\nCafé à la crème;5 €\nThé glacé;4 €"


async def test_a_forwards_files_stay_in_the_forward():
    forward = said("theirs", file("a.txt", b"secret"), file("b.png", PNG, "image/png"))
    read = await with_attachments(said("", forwards=(forward,)), True)
    assert read.full_text() == "[forwarded]\ntheirs\n[attached file: a.txt]\nsecret\n[attached image: b.png]"
    assert read.full_text(read.forwards) == "[a forwarded message that is not stored]"
    assert [image.name for image in pictures(all_files(read))] == ["b.png"]
    assert "a.txt" in with_file_names(said("", forwards=(forward,))).forwards[0].text


async def test_a_message_and_its_forwards_share_the_limits():
    half = file("half.txt", b"x" * (limits.TEXT_FILE_BYTES // 2 + 1))
    small = [file(f"{number}.txt", b"y") for number in range(limits.ATTACHMENTS - 1)]
    (forward,) = (await with_attachments(said("", half, forwards=(said("", half, *small),)), True)).forwards
    assert forward.text.startswith("[unread file: half.txt; text files are read up to")
    assert forward.text.endswith("[unread file: 8.txt; only 10 files of a message are read]")
