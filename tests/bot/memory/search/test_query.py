import pytest

from bot.domain.messages import Message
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
    "|First, where is the wiki?",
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
