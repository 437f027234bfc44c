"""What counts as reasoning, however the answer is cut into pieces."""

import random

import pytest

from adapters.models.openai.answer import DONE, ResponseReader

ANALYSIS = "<|channel|>analysis<|message|>SECRET<|end|>"
FINAL = "<|start|>assistant<|channel|>final<|message|>"
THINKING = [
    "<think>SECRET</think>Hi",
    "\n <Thinking>\nSECRET\n</Thinking>\n\nHi",
    "<think> SECRET </think> Hi",
    "<think></think>\n<thought>SECRET</thought>Hi",
    "<think>SECRET: `</think>` closes a <think>. SECRET `</think>Hi",
    "</think>\nHi",
    "<|channel>thought\nSECRET<channel|>Hi",
    "<|channel>thought\n<channel|>Hi",
    "thought\nSECRET<channel|>Hi",
    "Hi\n<|channel>thought\nSECRET<channel|>",
    f"{ANALYSIS}{FINAL}Hi",
    f"<|start|>assistant{ANALYSIS}{FINAL}Hi<|return|>",
    f"{ANALYSIS}<|start|>assistant<|channel|>commentary<|message|>SECRET<|end|>{FINAL}Hi<|end|>",
    f"{FINAL}Hi<|end|><|start|>assistant{ANALYSIS}",
    "<|channel|>analysis<|message|>SECRET<|channel|>final <|constrain|>json<|message|>Hi",
    "analysisSECRET.assistantfinalHi",
]
CLOSER_ALONE = [
    "SECRET</think>Hi",
    "SECRET `a\nb`.\n</think>\n\nHi",
    "SECRET. </think> Hi",
    "SECRET<channel|>Hi",
    f"SECRET<|end|>{FINAL}Hi",
]
TALK = [
    "Such models open with a <think> tag. That is all.",
    "They write <think>their reasoning</think> and then answer.",
    "It ends at the </think> tag, and all before </think> is hidden.",
    'Split at "</think>".',
    "The closing tag is </think>",
    "`<think>` opens it and ``</think>`` closes it.",
    "<think> tags hold a model's reasoning.",
    "Like this:\n```\n<think>\nhmm\n</think>\n```\nSee?",
    "```python\nanswer = re.sub(r'(?s).*</think>', '', text)\n```",
    "Gemma opens with <|channel>thought and closes with <channel|>.",
    f"For example:\n```\n{ANALYSIS}{FINAL}Hello<|return|>\n```",
    "analysis of it, thought\nthrough <",
    "thought",
]


def cuttings(text):
    dice = random.Random(text)
    yield [text]
    yield list(text)
    yield from ([text[:at], text[at:]] for at in range(1, len(text)))
    for _ in range(10):
        cuts = sorted(dice.choices(range(len(text)), k=5))
        yield [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def read(pieces, opens_in_thought=False, **first):
    drafts = []
    answer = ResponseReader(drafts.append, opens_in_thought=opens_in_thought)
    for delta in (first, *({"content": piece} for piece in pieces)):
        answer.read([{"choices": [{"delta": delta}]}])
    answer.read([DONE])
    return answer.completion().text, drafts


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, False) for text in THINKING),
        *((text, True) for text in (*THINKING, *CLOSER_ALONE, "SECRET ` <think> SECRET </think> Hi")),
    ],
)
def test_reasoning_is_in_no_draft_and_no_answer(text, expected):
    for pieces in cuttings(text):
        answer, drafts = read(pieces, expected)
        assert answer == "Hi" and set(drafts) <= {"H", "Hi"}, pieces


@pytest.mark.parametrize("text", CLOSER_ALONE)
def test_all_before_a_lone_closing_tag_is_reasoning_from_any_model(text):
    assert {read(pieces)[0] for pieces in cuttings(text)} == {"Hi"}


@pytest.mark.parametrize("start", ["", "<think>SECRET</think>", "<|channel>thought\nSECRET<channel|>"])
@pytest.mark.parametrize("text", TALK)
def test_an_answer_about_the_markers_arrives_whole(text, start):
    for pieces in cuttings(start + text):
        answer, drafts = read(pieces)
        assert answer == text and all(map(text.startswith, drafts)), pieces


def test_no_tag_closes_reasoning_that_the_server_sent_apart():
    assert read(["Cut at\n</think>\nlike so"], True, reasoning="SECRET")[0] == "Cut at\n</think>\nlike so"


@pytest.mark.parametrize("piece", ["word ", "<", "`", "<think> x ", " </think>", "<|chan"])
def test_the_drafts_of_a_stream_are_linear_in_its_length(piece):
    answer, drafts = read(["So", *[piece] * 10_000, "."])
    assert sum(map(len, drafts)) < 70 * len(answer)
    assert len(drafts[-1]) > 0.98 * len(answer)
