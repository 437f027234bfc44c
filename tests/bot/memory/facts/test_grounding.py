import pytest

from adapters.charts.graph import draw_graph
from bot.domain.messages import Message
from bot.memory.facts.grounding import Triple, ground, salvage

WHOLE = '{"message": 1, "subject": "I", "relation": "lives in", "object": "Busan"}'


@pytest.mark.parametrize(
    "answer",
    [
        f'{{"facts": [{WHOLE}]}}',
        f"Here you are:\n```json\n[{WHOLE},]\n```",
        f'{{"facts": [{WHOLE}, {{"message": 2, "subject": "I", "relation": "likes", "object": "te',
        f'[{WHOLE}, {{"subject": "I", "relation": "is aged", "object": 1',
        f"[{WHOLE}, {{'subject': 'I', 'relation': 'likes', 'object': 'the \"Big\"",
        f'{{"facts": [{{"subject": null}}, 7, {WHOLE[:-1]}',
        WHOLE.replace('"', "'"),
        *(WHOLE[:-1] + end for end in (', "note": null,}', ', "ok": True}', " // a remark\n}", ', "rank": 30,')),
        '{message: "1", Subject: "I", predicate: "lives in", object: "Bus\\u0061n."}',
        '{"facts": [[1, "I", "lives in", "Busan"]]}',
    ],
)
def test_every_whole_triple_is_salvaged_from_broken_json(answer):
    assert salvage(answer) == [Triple(1, "I", "lives in", "Busan")]


def test_no_facts_is_told_from_no_answer():
    assert salvage('{"facts": []}') == []
    assert salvage("I cannot help with that.") is None


def facts(chat, *triples, trusted=False):
    lines = [line.split(": ", 1) for line in chat.split("\n")]
    batch = [
        Message(n, "s", str(n), "user", "addressed", f"id-{name}", name, text, 5, n, n, None, None)
        for n, (name, text) in enumerate(lines, 1)
    ]
    found = ground([Triple(*triple) for triple in triples], batch, trusted=trusted)
    return [(fact.subject_id or fact.subject, fact.claim) for fact in found]


@pytest.mark.parametrize(
    ("text", "triple", "subject", "claim"),
    [
        ("I moved to Busan", ("I", "MOVED_TO", "Busan"), "id-Mina", "lives in Busan"),
        ("I moved to Busan", ("Mina", "is from", "Busan"), "id-Mina", "lives in Busan"),
        ("I live in Ilsan", ("I", "is part of", "Ilsan"), "id-Mina", "lives in Ilsan"),
        ("I moved to Globex", ("I", "works at", "Globex"), "id-Mina", "works at Globex"),
        ("I lived in Paris", ("I", "lives in", "Paris"), "id-Mina", "no longer lives in Paris"),
        ("I gave up on chess", ("I", "no longer plays", "chess"), "id-Mina", "no longer plays chess"),
        ("My name is Min", ("my name", "is", "Min"), "id-Mina", "is named Min"),
        ("My dog is called Rex", ("my dog", "is called", "Rex"), "id-Mina", "dog is named Rex"),
        ("My dog is called Rex", ("I", "is named", "Rex"), "id-Mina", "dog is named Rex"),
        ("My name is Min", ("Min", "is named", "Min"), "id-Mina", "is named Min"),
        ("My locker code is 4417", ("Mina's locker code", "is", "4417"), "id-Mina", "locker code equals 4417"),
        ("I love my dog", ("I", "loves", "my dog"), "id-Mina", "likes Mina's dog"),
        ("I collect stamps", ("I", "collects", "stamps"), "id-Mina", "collects stamps"),
        ("The launch moved to Friday", ("launch", "moved to", "Friday"), "launch", "is scheduled for Friday"),
        ("Did you know I speak Thai?", ("I", "speaks", "Thai"), "id-Mina", "speaks Thai"),
        ("나는 부산으로 이사했어", ("나는", "lives in", "부산"), "id-Mina", "lives in 부산"),
    ],
)
def test_a_triple_is_put_in_the_graphs_own_words(text, triple, subject, claim):
    assert facts(f"Mina: {text}", (1, *triple)) == [(subject, claim)]


@pytest.mark.parametrize(
    "triple",
    [
        (1, "I", "lives in", "Porto"),
        (1, "Zed", "lives in", "Busan"),
        (1, "I", "secretly rules", "Busan"),
        (1, "I", "lives in", "Seoul"),
        (1, "I", "likes", "it"),
        (1, "I", "lives in", "Busan " * 50),
    ],
)
def test_what_the_batch_does_not_state_is_dropped(triple):
    assert facts("Mina: I am in Busan and like it. Do I live in Seoul?", triple) == []


@pytest.mark.parametrize("trusted", [True, False])
@pytest.mark.parametrize(
    ("relation", "value", "stored"),
    [
        *(
            (relation, place, "is located in")
            for relation in ("is at", "is located in")
            for place in (
                "5th Avenue",
                "May Street",
                "10-12 Baker Street",
                "the 3rd floor",
                "next door",
                "Ruby Tuesday",
            )
        ),
        *(("is at", time, "is scheduled for") for time in ("5pm", "7:30 PM CET", "noon tomorrow", "8 o'clock")),
        *(("moved to", time, "is scheduled for") for time in ("next week", "the 5th of May", "2027-03-01")),
        ("is on", "Friday evening", "is scheduled for"),
        ("is on", "5th Avenue", "is on"),
        ("is scheduled for", "Easter", "is scheduled for"),
    ],
)
def test_a_place_is_never_taken_for_a_date(relation, value, stored, trusted):
    found = facts(f"Mina: The party {relation} {value}", (1, "party", relation, value), trusted=trusted)
    assert found == [("party", f"{stored} {value}")]


@pytest.mark.parametrize(
    ("text", "triple", "claim"),
    [
        ("If only I lived in Paris", ("I", "likes", "Paris"), "likes Paris"),
        ("I went to Busan for good", ("I", "lives in", "Busan"), "lives in Busan"),
        ("My favourite band is called Queen", ("I", "likes", "Queen"), "likes Queen"),
        ("The retreat is in March, Cambridgeshire", ("retreat", "is located in", "March"), "is located in March"),
        ("The budget is tight", ("budget", "is", "tight"), "is tight"),
        ("The plan is to plan Lisbon", ("plan", "plans", "Lisbon"), "plans Lisbon"),
    ],
)
def test_rules_for_the_embedded_model_overrule_no_other(text, triple, claim):
    assert [found for _, found in facts(f"Mina: {text}", (1, *triple), trusted=True)] == [claim]
    assert [found for _, found in facts(f"Mina: {text}", (1, *triple))] != [claim]


def test_a_wrong_message_number_never_gives_a_fact_to_the_wrong_person():
    chat = "Mina: I like tea\nJoon: I like rum and tea"
    assert facts(chat, (1, "I", "likes", "rum"), (9, "I", "likes", "tea")) == [("id-Joon", "likes rum")]


def test_the_picture_takes_any_text_as_text():
    edges = [("Mina", "likes", r"$\nosuchcommand{$"), ("Mina", "knows", "Joon"), ("Joon", "knows", "Mina")]
    assert draw_graph(edges).startswith(b"\x89PNG")


def test_there_is_no_picture_with_missing_letters():
    assert draw_graph([("Mina", "likes", "\U00030edd")]) is None
    assert draw_graph([]) is None
