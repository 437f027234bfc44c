import pytest

from adapters.discord.link_labels import with_working_links
from bot.domain.commands import Answer
from bot.domain.text.strings import plain

URL = "https://discord.com/channels/1/2/3"


async def test_any_name_in_a_label_gives_a_working_link_in_answers_and_replies(live):
    names = ["Mina", "cool_cat", "Mina 🌸", "_x_", "[TAG] Joon", "a*b|c", "🇰🇷", "end\\"]
    text = ", ".join(f"[{plain(name)}]({URL})" for name in names)
    live.core.answer = Answer(text)
    live.fake.command(live.general, live.mina, "show", {})
    await live.until(lambda: URL in "".join(live.shown()))
    await live.sender.post(live.place(live.general), *live.sender.split(text), "5", 0)
    assert len(live.fake.posts) == 2
    for post in live.fake.posts:
        assert live.fake.links(post) == [(label, URL) for label in ("Mina", "cool_cat", *["link"] * 6)]
        assert all(plain(name) in post.text for name in names[2:])


@pytest.mark.parametrize("text", [f"[[1]]({URL})", f"`[a\\_ 🌸]({URL})`", f"```\n[🌸]({URL})", f"\\[🌸\\]({URL})"])
def test_citations_code_and_escaped_text_stay_as_they_are(text):
    assert with_working_links(text) == text
