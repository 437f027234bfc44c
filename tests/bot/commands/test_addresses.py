import pytest

from adapters.documents.addresses import source_address
from bot.commands.addresses import comparable, one_address
from bot.domain.errors import InputError

URL = "https://docs.example.org/a_(b)/"


@pytest.mark.parametrize(
    "typed",
    [
        URL, f"<{URL}>", f"<{URL}|the docs>", f"[https://other.example.org]({URL})", f"[the docs](<{URL}>).",
        f"the docs ({URL})", f"({URL}),", f"`{URL}`", f"**<{URL}>**", f"“{URL}”!", f"{URL} |",
    ],
)  # fmt: skip
def test_an_address_is_read_however_it_is_wrapped(typed):
    assert one_address(typed) == URL
    assert one_address("docs.example.org:8000/a.") == "docs.example.org:8000/a"


@pytest.mark.parametrize(
    "typed",
    [
        "/srv/a.md",
        "file:///srv/a.md",
        "[x](file:///srv)",
        "../docs",
        "~/docs",
        "docs",
        "guide.md",
        "C:\\docs",
        "ftp://a.b",
    ],
)
def test_a_local_path_is_no_address(typed):
    with pytest.raises(InputError, match="no http or https address"):
        source_address(one_address(typed))


def test_a_misspelt_scope_does_not_open_a_source_to_the_server():
    with pytest.raises(InputError, match="one address"):
        one_address(f"{URL} chanel")


def test_spellings_of_one_address_compare_equal():
    same = "https://Example.org:443/é/", "http://www.example.org/%C3%A9/index.html#top", "example.org/é"
    assert len({*map(comparable, same)}) == 1 and comparable("example.org:8000/é") != comparable(same[0])
