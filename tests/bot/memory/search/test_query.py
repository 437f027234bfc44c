import pytest

from bot.domain.messages import Message
from bot.domain.text.small_talk import is_pleasantry
from bot.memory.search.query import read_query

NOW = 1_700_000_000


def said(text: str, author: str = "7", role: str = "user", age: int = 0) -> Message:
    message = Message(0, "", "", "user", "addressed", author, "Mina", text, 9, 0, 0, None, None)
    return message._replace(role=role, time=NOW - age, external_id=f"{author}-{age}")


ORDERS = {
    "newest": "What is the latest build?|When did we last meet?|Is the wiki still down?|Who hosts these days?"
    "|가장 최근 회의는 언제였어?|我们现在用什么平台？|上次会议讲了什么|Quando foi a última reunião?",
    "oldest": "Who first proposed it?|What was the plan originally?|처음에 누가 제안했어?|最早是谁提的？"
    "|Qual foi a primeira versão?",
    "current": "Which day are the office hours on?|What is Joon's first name?|How long does the battery last?"
    "|Who runs the wiki?|회의는 무슨 요일이야?|例会是星期几？|错误出现在哪里？|Onde é a reunião?"
    "|First, where is the wiki?|Where are the good first issues?",
    "": "What broke last week?|Who called last night?|Did it work at last?|What happened last May?|printer jam"
    "|What was the last-minute change?|누가 고쳤어?|谁修好了打印机？|Quem consertou a impressora na última semana?",
}


@pytest.mark.parametrize("order", ORDERS)
def test_a_question_tells_which_end_of_the_history_it_means(order: str) -> None:
    read = {text: read_query(said(text), (), "UTC").order for text in ORDERS[order].split("|")}
    assert read == dict.fromkeys(read, order)


def test_words_of_order_are_not_searched_for() -> None:
    assert list(read_query(said("What is the most recent build?"), (), "UTC").terms) == ["build"]
    assert list(read_query(said("What is her first name?"), (), "UTC").terms) == ["first", "name"]


FOLLOW_UPS = (
    "Did anyone come up with a workaround?|Who reported the problem?|Any update?|What's the latest?|Is the feed fixed?"
    "|해결 방법 찾았어?|有人找到解决办法了吗？|Alguém achou uma solução?|Does it affect Windows?"
)
NEW_TOPICS = (
    "Where is the printer?|What's the wifi password?|Did anyone find a workaround for the VPN?|Who owns the tracker?"
    "|프린터 어디 있어?|打印机在哪里？|Onde fica a impressora?"
)


@pytest.mark.parametrize(("texts", "borrows"), [(FOLLOW_UPS, True), (NEW_TOPICS, False)], ids=["follow-up", "new"])
def test_only_a_question_without_a_topic_borrows_the_last_one(texts: str, borrows: bool) -> None:
    before = [said("Is the tracker's RSS feed broken?", age=90), said("Yes.", "bot", "assistant", 80)]
    before += [said("What was the cause?", age=70), said("Nobody knows.", "bot", "assistant", 60)]
    assert [text for text in texts.split("|") if ("RSS" in read_query(said(text), before, "UTC").text) != borrows] == []


def test_small_talk_is_told_from_a_short_question() -> None:
    small = (
        "Thanks, good morning!|thanks for the quick reply|hiii|ok, got it"
        "|thank you so much, that's very helpful|👍|:tada:"
        "|hey, how are you?|great, I'll try that|hahaha|thanks Joon!|thanks, will try that|oi, tudo bem?"
        "|감사합니다 ㅎㅎ|네 알겠습니다|좋은 아침이에요|好的，谢谢你！|大家早上好|Muito obrigada pela ajuda"
    )
    asking = "why?|?|^||hi, wifi password|thanks, and the link|is that good?|help|who am I"
    asking += "|감사 보고서|你好，密码是多少|:point_up:|hi, help|thanks for that where is it"
    asking += "|thanks why|thanks, agenda|ok, that makes the build crash|hi, will the test work"
    assert [text for text in small.split("|") if not is_pleasantry(text)] == []
    assert [text for text in asking.split("|") if is_pleasantry(text)] == []
    assert [is_pleasantry(text, "Shall I look for it?") for text in ("ok", "yes", "thanks")] == [False, False, True]
