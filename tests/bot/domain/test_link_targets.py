import pytest

from bot.domain.conversations import conversations
from bot.domain.link_targets import LinkTargets
from bot.domain.messages import Message

ASKED = "What helps when a printer jams on every second page?"
HELP = [
    "Mina: My printer jams on every second page, any ideas?",
    "Sol: lunch is here",
    "Ada: Mina, which model is it?",
    "Joon: Mina, clean the roller",
    "Ada: Thinner paper worked for me",
    "Mina: Joon, thanks",
]


def conversation(lines):
    """The earlier a line is, the better it matches."""
    said = enumerate((line.split(": ") for line in lines), 1)
    messages = [Message(n, "s", str(n), "user", "overheard", by, by, text, 9, n, n, None, 0) for n, (by, text) in said]
    return conversations(messages, {}, "UTC")[0]


@pytest.mark.parametrize(
    ("lines", "sentences", "targets"),
    [
        (HELP, ["That was settled"], [3]),
        (HELP, ["When a printer jams on every second page, clean the roller"], [3]),
        (HELP, ["Joon said so"], [3]),
        (HELP, ["Use thinner paper", "It is easy", "Or clean the roller"], [4, 4, 3]),
        (HELP[:1], ["Nobody answered"], [0]),
        (["Ada: The printer is fixed", "Mina: Ada, great"], ["It works"], [0]),
        (["Ada: We print in room 12 now. Questions?", "Mina: great"], ["Go to room 12"], [0]),
        (["Mina: My printer jams on every second page", "Joon: clean the roller"], ["Clean the roller"], [1]),
        (["小明: 打印机卡纸怎么办？", "小王: 午饭到了", "小李: 小明清洁一下滚轮"], ["有人答过"], [2]),
    ],
)
def test_a_link_leads_to_what_the_sentence_used_or_else_to_the_likeliest_answer(lines, sentences, targets):
    found, links = conversation(lines), LinkTargets(ASKED)
    assert [found.messages.index(links.of(found, sentence)) for sentence in sentences] == targets
