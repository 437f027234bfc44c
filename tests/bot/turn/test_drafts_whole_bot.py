"""The real executable sends a draft to staff, and posts their edit of it."""

from tests.fakes.driver import QUESTION
from tests.fakes.fake_openai import Script


async def test_staff_edit_a_draft_in_a_form_and_the_asker_gets_their_text(chat):
    desk = chat.platform.channel("desk", readers=[chat.ada])
    await chat.start(listen="all", auto_answer="review")
    await chat.command(chat.general, "set", setting="staff-channel", value=f"<#{desk.id}>")
    await chat.knowledge(chat.general, "answer", question=QUESTION, text="It is quokka.")
    chat.model.scripts.append(Script(lambda call: "It is quokka [1]."))
    question = chat.say(chat.general, QUESTION, mention=None)
    draft = await chat.offered("edit")
    assert draft.place.channel is desk and chat.platform.link(question) in draft.text
    await chat.press(draft, "edit", by=chat.ada, text="It is numbat.")
    assert chat.platform.forms[-1].filled["text"].startswith("It is quokka")
    assert "numbat" in (await chat.offered("help")).text
    await chat.until(lambda: "edited and posted" in draft.text, "the draft's outcome")
    assert not draft.pings and "quokka" not in draft.text
