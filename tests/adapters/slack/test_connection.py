"""Starting, acknowledging, reconnecting, and the doctor."""

import asyncio

import pytest

from adapters.slack import connection, doctor, inbox, installation
from adapters.slack.setup import SCOPES
from bot.domain.errors import InputError, StorageError
from tests.fakes.adapter_rig import until
from tests.fakes.slack_rig import SlackRig


async def test_a_start_tells_the_core_which_workspace_it_holds(rig):
    assert rig.seen["connected"] == [("slack", [rig.server])]
    assert rig.platform.connected
    assert rig.platform.serves(rig.server)
    assert not rig.platform.serves("slack:T77")


@pytest.mark.parametrize("value", ["xoxb-wrong", ""])
@pytest.mark.parametrize("name", ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"])
async def test_a_bad_or_missing_token_is_named_by_run_and_by_the_doctor(slack, name, value):
    rig = SlackRig(slack, **{name: value})
    with pytest.raises(InputError, match=name) as raised:
        await rig.platform.run()
    assert "xoxb-wrong" not in str(raised.value)
    assert [check.detail for check in await doctor.check(rig.config) if not check.ok] == [str(raised.value)]


async def test_an_outage_at_the_start_is_waited_out(slack):
    slack.faults["auth.test"] = [503, "drop", "drop", "internal_error", 200]
    slack.faults["apps.connections.open"] = [429, 500]
    async with SlackRig(slack).running() as rig:
        assert rig.platform.connected


async def test_stray_oauth_variables_change_nothing(slack, monkeypatch, tmp_path):
    for name, value in (("SLACK_CLIENT_ID", "1.2"), ("SLACK_CLIENT_SECRET", "s"), ("HOME", str(tmp_path))):
        monkeypatch.setenv(name, value)
    async with SlackRig(slack).running() as rig:
        assert (await rig.received(slack.say(rig.general, rig.mina, "Hello"))).said.text == "Hello"
    assert list(tmp_path.iterdir()) == []


async def test_unknown_and_broken_envelopes_are_acknowledged(rig, slack):
    for event in ({"type": "reaction_added"}, {"type": "message", "subtype": "message_changed"}, {}):
        slack.emit(event)
    await until(lambda: len(slack.acknowledged) == 3)
    assert slack.refused == []
    await rig.received(slack.say(rig.general, rig.mina, "Still there?"))


async def test_an_event_that_could_not_be_stored_is_left_for_slack_to_send_again(rig, slack):
    async def fail_once(_):
        rig.core.before = None
        raise StorageError("the disk is full")

    slack.ack_seconds, rig.core.before = 0.5, fail_once
    await rig.received(slack.say(slack.dm(rig.mina), rig.mina, "Hello"))
    assert (await until(lambda: slack.acknowledged))[0]["retry_attempt"] >= 1


async def test_an_event_is_acknowledged_only_once_it_is_stored_however_often_slack_sends_it(rig, slack):
    slack.ack_seconds, gate = 0.05, asyncio.Event()
    rig.core.before = lambda _: gate.wait()
    message = slack.say(rig.general, rig.mina, "Hello", "bot")
    await until(lambda: len(slack.refused) == 8)  # four tries, for the message and for its twin
    assert not slack.acknowledged_messages()
    gate.set()
    await until(lambda: slack.acknowledged_messages() == {message.id})
    assert len(rig.seen["receive"]) == 1


async def test_an_event_is_tried_here_after_slacks_retries_have_run_out(rig, slack, monkeypatch):
    async def fail_until_slack_gives_up(_):
        if len(slack.refused) < 4:
            raise StorageError("the database is locked")

    monkeypatch.setattr(inbox, "STORAGE_PAUSES", [0.02] * 500)
    slack.ack_seconds, rig.core.before = 0.05, fail_until_slack_gives_up
    await rig.received(slack.say(rig.general, rig.mina, "Hello"))
    assert not slack.acknowledged


async def test_a_change_that_waits_in_memory_is_not_acknowledged(rig, slack):
    message = slack.say(rig.general, rig.mina, "Hello")
    await rig.flush()
    slack.ack_seconds, rig.core.can_store = 0.05, False
    slack.delete(message)
    await until(lambda: len(slack.refused) == 4)
    assert len(slack.acknowledged) == 2 and not slack.acknowledged_late


async def test_a_typed_command_is_acknowledged_once_it_has_run_and_holds_up_no_message(rig, slack):
    async def hold_commands(name):
        if name == "command":
            await gate.wait()

    gate, rig.core.before = asyncio.Event(), hold_commands
    command = slack.say(rig.general, rig.mina, "!memory forget-me confirm", "bot")
    await rig.received(slack.say(rig.general, rig.joon, "Hello"))
    assert command.id not in slack.acknowledged_messages()
    gate.set()
    await until(lambda: command.id in slack.acknowledged_messages())


async def test_a_dropped_socket_is_opened_again_and_reported_as_a_gap(rig, slack):
    await slack.drop()
    await rig.received(slack.say(rig.general, rig.mina, "Hello"))
    await until(lambda: len(rig.seen["connected"]) == 2)


async def test_a_silent_socket_counts_as_down_until_another_is_open(slack, monkeypatch):
    monkeypatch.setattr(connection, "PING_SECONDS", 0.5)
    async with SlackRig(slack).running() as rig:
        gate = slack.gates["apps.connections.open"] = asyncio.Event()
        slack.silence()
        await until(lambda: not rig.platform.connected)
        gate.set()
        await rig.received(slack.say(rig.general, rig.mina, "Hello"))
        assert rig.platform.connected


async def test_a_refresh_that_slack_asks_for_leaves_no_gap(rig, slack):
    await slack.refresh()
    await until(lambda: slack.open_sockets == 2)
    await rig.received(slack.say(rig.general, rig.mina, "Hello"))
    await until(lambda: slack.open_sockets == 1)
    assert rig.platform.connected
    assert len(rig.seen["connected"]) == 1


async def test_two_processes_share_the_events_and_miss_none(rig, slack):
    async with SlackRig(slack).running() as other:
        sent = {slack.say(rig.general, rig.mina, f"Line {number}").id for number in range(10)}
        await rig.flush()
        ours, theirs = ({new.said.id for new in one.seen["receive"]} for one in (rig, other))
    assert ours and theirs
    assert ours | theirs == sent


async def test_an_uninstall_is_a_removal_and_a_revoked_token_is_not(rig, slack):
    slack.emit({"type": "tokens_revoked", "tokens": {"oauth": [rig.ada.id]}})
    await rig.flush()
    assert rig.platform.connected
    slack.emit({"type": "tokens_revoked", "tokens": {"bot": [slack.bot.id]}})
    await rig.flush()
    assert (rig.platform.connected, rig.seen["removed"]) == (False, [])
    slack.emit({"type": "app_uninstalled"})
    assert await until(lambda: rig.seen["removed"]) == [rig.server]


async def test_late_news_of_an_uninstall_is_taken_back_once_the_token_is_seen_to_work(rig, slack, monkeypatch):
    monkeypatch.setattr(installation, "TOKEN_CHECK_SECONDS", 0.01)
    slack.faults["auth.test"] = ["account_inactive"]
    slack.emit({"type": "app_uninstalled"})
    await until(lambda: len(rig.core.order) == 4)
    assert rig.core.order == ["connected", "removed", "joined", "connected"]
    assert (rig.platform.connected, slack.faults["auth.test"]) == (True, [])


async def test_a_stop_leaves_no_socket_and_no_task(slack):
    async with SlackRig(slack).running() as rig:
        await rig.received(slack.say(rig.general, rig.mina, "Hello"))
    await until(lambda: not slack.open_sockets)
    await until(lambda: not [task for task in asyncio.all_tasks() if "SocketModeClient" in repr(task)])
    assert not rig.platform.connected


async def test_the_doctor_passes_a_sound_app_without_taking_its_events(slack):
    slack.scopes = ",".join(SCOPES)
    assert [check.ok for check in await doctor.check(SlackRig(slack).config)] == [True] * 3
    assert slack.connections == 0


async def test_the_doctor_names_missing_scopes_an_ignored_workspace_and_an_outage(slack):
    slack.scopes = slack.scopes.replace("files:read,", "")
    slack.faults["apps.connections.open"] = [502]
    checks = await doctor.check(SlackRig(slack, BACKSCROLL_ALLOWED_SERVERS="T77").config)
    outage, scopes, workspace = (check.detail for check in checks if not check.ok)
    assert "HTTP 502" in outage
    assert "files:read" in scopes
    assert f"add {slack.server} to BACKSCROLL_ALLOWED_SERVERS" in workspace
