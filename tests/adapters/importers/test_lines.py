import codecs
import io
import json
import unicodedata
from datetime import UTC, datetime
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.importers import jsonstream
from adapters.importers.history import check
from bot.domain import limits
from bot.domain.errors import InputError
from bot.domain.places import Place
from bot.import_export import history_line
from tests.bot.domain.text.test_decoding import CODE_PAGES
from tests.fakes.imported import read_entries

NOON = datetime(2023, 5, 18, 13, 56, tzinfo=UTC).timestamp()


def line(id="1", **fields):
    return {"id": id, "author": "Mina", "text": f"message {id}", "time": "2023-05-18T13:56:00Z", **fields}


def as_text(*lines):
    return "".join(json.dumps(fields, ensure_ascii=False) + "\n" for fields in lines)


@pytest.fixture
def write(tmp_path):
    def write(*lines):
        path = tmp_path / "history.txt"
        path.write_bytes(lines[0] if isinstance(lines[0], bytes) else as_text(*lines).encode())
        return path

    return write


def test_a_bare_line_goes_to_the_default_session_under_its_authors_name(write):
    (entry,) = read_entries(write(line(7)))
    assert entry.place == Place("terminal:local:default")
    assert (entry.said.id, entry.said.author.id, entry.said.time) == ("7", "Mina", NOON)


def test_a_title_becomes_the_first_line_once(write):
    lines = [
        line(1, title="Boot\nloop"),
        line(2, title="Boot loop"),
        line(3, title="Fan", text="Fan\nIt hums", session="b"),
        line(4, title="Only this", text=None, session="c"),
    ]
    assert [(entry.said.title, entry.said.text) for entry in read_entries(write(*lines))] == [
        ("Boot loop", "Boot loop\nmessage 1"),
        ("", "message 2"),
        ("Fan", "Fan\nIt hums"),
        ("Only this", "Only this"),
    ]


def test_an_apps_line_is_marked_both_ways_and_is_nobodys_request(write):
    app, own, person = entries = list(
        read_entries(write(line(app=True), line(2, role="assistant"), line(3, app="web")))
    )
    assert (app.said.author.is_bot, app.said.author.is_self, person.said.author.is_bot) == (True, False, False)
    assert own.said.reply_to is None
    assert [json.loads(history_line(entry)).get("app") for entry in entries] == [True, None, None]


def test_exported_fields_come_back(write):
    fields = {"session": "discord:1:3", "parent": "discord:1:2", "private": True, "author_id": "9", "reply_to": "0"}
    decomposed = unicodedata.normalize("NFD", "café")
    said, note = read_entries(write(line(text=decomposed, **fields), line("2", role="note", **fields)))
    assert said.place == Place("discord:1:3", "discord:1:2", private=True)
    assert (said.said.author.id, said.said.reply_to, said.said.text) == ("9", "0", decomposed)
    assert (said.note, note.note) == (False, True)


def test_the_bots_line_answers_the_persons_line_before_it_in_its_session(write):
    bot = {"role": "assistant", "session": "a"}
    lines = line("1", session="a"), line("2", session="b"), line("3", **bot), line("4", **bot)
    assert [entry.said.reply_to for entry in read_entries(write(*lines))] == [None, None, "1", None]


LINES = (line("1", text="Café at five, déjà “plan”\u2028two"), line("2", role="assistant"))
TEXT = as_text(*LINES)


@pytest.mark.parametrize(
    "data",
    [
        *(TEXT.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        TEXT.replace("\u2028", "\\u2028").encode("cp1252"),
        unicodedata.normalize("NFD", TEXT).encode(),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        ("\n" + TEXT.replace("\n", "\n \t\n\ufeff")).encode(),
        TEXT.rstrip().encode(),
        json.dumps(LINES, indent=2).encode(),
        as_text(*({key.title(): value for key, value in reversed(fields.items())} for fields in LINES)).encode(),
    ],
    ids=lambda _: "",
)
def test_another_encoding_or_layout_gives_the_same_messages(write, data):
    assert list(read_entries(write(data))) == list(read_entries(write(*LINES)))


@pytest.mark.parametrize(("encoding", "text"), CODE_PAGES)
def test_a_code_page_is_read_and_named(write, encoding, text):
    history = check(write(as_text(*map(line, "12345"), line("6", text=text)).encode(encoding)))
    assert list(history.entries())[-1].said.text == text
    assert "not Unicode" in history.remarks[0]


def test_a_pile_of_combining_marks_is_imported_unsorted(write):
    (entry,) = read_entries(write(line(text=(pile := "x" + "\u0301\u0316" * 100))))
    assert entry.said.text == pile


def test_a_byte_that_does_not_fit_the_encoding_is_named_by_its_line(write):
    with pytest.raises(InputError, match="line 2: this is not valid UTF-8"):
        check(write(as_text(line(text="é" * 5000), line("2", text="X")).encode().replace(b"X", b"\xe9")))


@pytest.mark.parametrize(
    "spelling",
    [
        "2023-05-18 13:56",
        "2023-05-18t13:56:00.000z",
        "2023-05-18T19:26:00+05:30",
        "2023-05-18 09:56:00 -0400",
        "2023-05-18 13:56:00 UTC",
        "20230518T135600Z",
        "20230518135600",
        "2023/5/18 1:56 PM",
        "18.05.2023 13:56",
        "18/05/2023 13:56",
        "5/18/2023 1:56:00\u202fPM",
        "Thu, 18 May 2023 13:56:00 GMT",
        "Thu May 18 2023 22:56:00 GMT+0900 (Korean Standard Time)",
        "May 18th, 2023 at 1:56 pm",
        "2023년 5월 18일 13:56",
        NOON,
        int(NOON) * 1000,
        str(int(NOON)),
    ],
)
def test_another_spelling_of_a_time_gives_the_same_time(write, spelling):
    assert next(read_entries(write(line(time=spelling)))).said.time == NOON


@pytest.mark.parametrize(("later", "month"), [("18/06/2023", 8), ("06/18/2023", 5)])
def test_other_dates_in_the_file_show_whether_the_day_comes_first(write, later, month):
    first, _ = read_entries(write(line(time="05/08/2023"), line("2", time=later)))
    assert datetime.fromtimestamp(first.said.time, UTC).month == month


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"time": "05/08/2023 13:56"}, "could have its day or its month first"),
        ({"time": "2023-02-30T00:00:00Z"}, "not a valid date"),
        ({"time": "2023-05-18 13:56 CST"}, "known zone"),
        ({"time": 45064.58}, "not a valid date"),
        ({"time": float("nan")}, '"time" must be text'),
        ({"time": "2999-01-01"}, "in the future"),
        ({"time": "0001-01-01"}, "before 1970"),
        ({"time": None}, '"time" is missing'),
        ({"author": ""}, '"author" is missing'),
        ({"text": ["a"]}, '"text" must be text; got a list'),
        ({"role": "robot"}, "one of user, assistant, note"),
        ({"session": "irc:a"}, "not a session id"),
        ({"private": "perhaps"}, "true or false"),
        ({"id": "1"}, "also at line 1, with other text"),
        ({"id": "x" * 201}, "up to 200 characters"),
        ({"parent": "other"}, 'another "parent"'),
    ],
)
def test_a_bad_line_is_refused_with_its_number_and_cause_before_any_message(write, fields, cause):
    with pytest.raises(InputError, match=f"history.txt, line 2: .*{cause}"):
        read_entries(write(line(), line("2") | fields))


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ('{"id": "2", "text": "secret', "cut short"),
        ('{"id": "2", "text": "secret\n{}\n', "a quote is not closed"),
        ('{"id": "2" "text": "secret"}\n', "expecting ','"),
        ('"secret"\n', "must be a JSON object"),
        ('{"a":' * 100_000, "nested too deeply"),
    ],
    ids=range(5),
)
def test_broken_json_gets_its_line_and_quotes_no_message(write, rest, cause):
    good = as_text(*map(line, range(2000)))
    with pytest.raises(InputError, match=f"line 2001: .*{cause}") as refusal:
        check(write((good + rest).encode()))
    assert "secret" not in str(refusal.value)


def test_what_is_skipped_is_counted_by_reason_with_its_first_line(write):
    long = "x" * (limits.MESSAGE_CHARACTERS + 1)
    texts = ["kept", " ", "!memory wipe", long, ""]
    history = check(write(*(line(number, text=text) for number, text in enumerate(texts))))
    assert [entry.said.text for entry in history.entries()] == ["kept"]
    assert history.skipped == {"no text": 2, "a !memory command": 1, "longer than 100,000 characters": 1}
    assert history.first_skipped["longer than 100,000 characters"] == "line 4"


def test_lines_without_ids_keep_the_same_ones_when_the_file_grows(write):
    first = [entry.said.id for entry in read_entries(write(line(None, text="a")))]
    grown = [entry.said.id for entry in read_entries(write(line(None, text="b"), line(None, text="a")))]
    assert grown[1:] == first != grown[:1]


def test_session_overrides_the_files_own(write):
    history = check(write(line("1", session="a"), line("2", session="b")), "c")
    assert {entry.place.session for entry in history.entries()} == {"terminal:local:c"}
    assert "2 sessions are merged" in history.remarks[0]


def test_session_is_refused_where_ids_would_collide(write):
    path = write(line("1", session="a"), line("1", session="b", text="other"))
    assert len(list(read_entries(path))) == 2
    with pytest.raises(InputError, match=r"line 2: .*in another session.*leave --session out"):
        check(path, "c")


def test_session_never_merges_a_dm_into_a_channel(write):
    with pytest.raises(InputError, match="different readers"):
        check(write(line("1", session="discord:dm:5"), line("2", session="discord:1:2")), "discord:1:2")


def test_a_file_past_the_limit_is_refused_unread(write, monkeypatch):
    monkeypatch.setattr(limits, "IMPORT_BYTES", 10)
    with pytest.raises(InputError, match="has 11 bytes and the limit is 10"):
        check(write(b"not json!!!"))


def test_an_endless_record_is_refused(write, monkeypatch):
    monkeypatch.setattr(jsonstream, "VALUE_CHARACTERS", 1000)
    with pytest.raises(InputError, match="line 1: one record may have up to 1,000 characters"):
        check(write(line(text="x" * 300_000)))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"id,author,text\n", "not JSON.*Slack export"),
        (b"\x1f\x8b\x08", "unpack it"),
        (b'[{"ts": "1.0"}]', "whole zip"),
    ],
)
def test_another_kind_of_file_is_told_what_to_give(write, data, cause):
    with pytest.raises(InputError, match=cause):
        check(write(data))


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere cannot be read"):
        check(tmp_path / "nowhere")
    with pytest.raises(InputError, match="is a folder"):
        check(tmp_path)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(), lambda inner: st.dictionaries(st.text(), inner, max_size=3)
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(VALUES, max_size=4), st.sampled_from([None, 1]))
def test_where_the_reads_end_changes_no_value(values, indent):
    stream = jsonstream.JsonStream(io.BytesIO(json.dumps(values, indent=indent).encode()), "utf-8")
    with patch.object(jsonstream, "_BLOCK", 3):
        assert [value for _, value in stream.records()] == values
