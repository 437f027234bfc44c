import pytest

from bot.domain.messages import Message
from bot.memory.search.query import read_query


def read(text):
    return read_query(Message(0, "", "", "user", "addressed", "7", "Mina", text, 9, 0, 0, None, None), (), "UTC")


@pytest.mark.parametrize(
    "text",
    [
        *("what did I say?", "where is my bike?", "私の番号は？"),
        *(
            "내 생일 언제야?",
            "제가 뭐라고 했죠?",
            "나 어디 살아?",
            "저는 뭘 좋아하죠?",
            "나한테 누가 빌렸지?",
            "내생일은?",
            "저 몇 살이에요?",
        ),
        *("我住在哪里？", "告诉我我的密码", "你记得我的生日吗"),
        *("Qual é o meu time?", "onde eu moro?", "Eu disse isso?", "cadê minhas chaves", "como me chamo?"),
    ],
)
def test_the_asker_is_meant(text):
    assert read(text).myself == "7"


@pytest.mark.parametrize(
    "text",
    [
        *("tell me about the EU rules", "is eu-west-1 down?", "are the eu servers up?", "remind me, i.e. today"),
        *(
            "내일 회의 언제야?",
            "제주도 언제 가?",
            "저녁 뭐 먹지?",
            "제 3회 대회는?",
            "저 사람 누구야?",
            "나라 이름이 뭐야?",
        ),
        *("我们什么时候发布？", "告诉我发布日期", "隐私政策是什么", "me diga quando sai a versão"),
    ],
)
def test_the_asker_is_not_meant(text):
    assert read(text).myself is None


@pytest.mark.parametrize("text", ["나에 대해 뭐 알아?", "我是谁？", "O que você sabe sobre mim?"])
def test_a_question_about_the_asker_has_no_topic(text):
    assert (read(text).myself, read(text).terms) == ("7", {})
