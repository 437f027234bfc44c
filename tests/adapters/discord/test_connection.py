"""Logging in, staying connected, shards, and the content intent."""

import asyncio

import pytest

from adapters.discord import connection
from adapters.discord.messages import WITHHELD
from bot.domain.errors import InputError
from tests.fakes.fake_discord import user_json


async def test_a_bad_token_is_named_and_not_tried_again(rig):
    with pytest.raises(InputError, match="DISCORD_TOKEN"):
        await rig.launch(DISCORD_TOKEN="wrong")
    assert len(rig.fake.refused) == 1


@pytest.mark.parametrize("code", [4004, 4010, 4011, 4012, 4013])
async def test_a_final_close_code_ends_the_run(rig, code):
    rig.fake.close_code = code
    with pytest.raises(InputError):
        await rig.launch()
    assert rig.fake.identifies == 1 and not rig.platform.connected


async def test_an_api_outage_at_the_start_is_waited_out(rig):
    rig.fake.api_down = True
    rig.launch()
    await rig.until(lambda: len(rig.fake.refused) >= 3)
    assert not rig.platform.connected
    rig.fake.api_down = False
    await rig.until(lambda: rig.platform.connected)


async def test_replies_can_be_posted_while_the_gateway_is_still_down(rig, caplog):
    rig.fake.gateway_down = True
    request = rig.fake.say(rig.general, rig.mina, "hi", "bot")
    rig.launch()
    assert await rig.sender.post(rig.place(rig.general), "Hello", request.id, 0) == rig.fake.posts[0].id
    await rig.until(lambda: caplog.records)
    assert not rig.platform.connected and "Traceback" not in caplog.text
    rig.fake.gateway_down = False
    await rig.until(lambda: rig.platform.connected)


def test_a_whole_day_of_retries_stays_under_discords_session_limit():
    pauses = connection.pauses()
    assert sum(next(pauses) for _ in range(500)) > 86_400


async def test_a_resume_replays_and_a_new_session_is_announced(live):
    fake, other = live.fake, live.fake.new_id("server")
    await fake.drop()
    await live.received(fake.say(live.general, live.mina, "while away", "bot"))
    await live.until(lambda: live.platform.connected)
    assert live.seen["connected"] == [("discord", {f"discord:{fake.server}"})]

    fake.absent.add(fake.server)
    fake.channel("lobby", server=other)
    await fake.drop(resumable=False)
    await live.until(lambda: len(live.seen["connected"]) == 2)
    assert live.seen["connected"][1] == ("discord", {f"discord:{other}"})


async def test_a_guild_in_an_outage_is_still_held(rig):
    rig.fake.unavailable.add(rig.fake.server)
    await rig.start()
    assert rig.seen["connected"] == [("discord", {f"discord:{rig.fake.server}"})]


async def test_a_kick_is_a_removal_and_an_outage_is_not(live):
    guild = live.fake.server
    for step in (live.fake.begin_outage, live.fake.add_bot, live.fake.remove_bot, live.fake.add_bot):
        step(guild)
    await live.flush()
    told = [name for name in live.core.order if name != "invited"]
    assert told == ["connected", "removed", "joined", "access_regained"]
    assert live.seen["removed"] == live.seen["joined"] == [f"discord:{guild}"]


async def test_a_silent_socket_is_reported_and_then_replaced(rig, monkeypatch):
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 1.5)
    rig.fake.heartbeat_ms = 100
    await rig.start()
    await rig.until(lambda: rig.platform.connected)
    rig.fake.silence()
    missed = rig.fake.say(rig.general, rig.mina, "anyone?", "bot")
    await rig.until(lambda: not rig.platform.connected)
    assert await rig.reader.audiences(rig.place(rig.general), []) == {}
    await rig.received(missed)
    await rig.until(lambda: rig.platform.connected)
    assert (rig.fake.connections, rig.fake.identifies) == (2, 1)


@pytest.mark.parametrize(("flags", "identifies"), [({}, 1), ({"flags": 1 << 19}, 2)])
async def test_without_the_content_intent_the_bot_says_so_once_and_runs(rig, caplog, flags, identifies):
    rig.fake.content_intent, rig.fake.application = False, flags
    await rig.start()
    assert (await rig.received(rig.fake.say(rig.general, rig.mina, "hi", "bot"))).said.text == "hi"
    assert caplog.text.count("Message Content Intent") == 1 and rig.fake.identifies == identifies


async def test_withheld_text_is_no_message(rig):
    rig.fake.content_intent = False
    await rig.start()
    hidden = rig.fake.say(rig.general, rig.joon, "the plan")
    rig.fake.edit(hidden, "the new plan")
    rig.fake.say(rig.general, rig.mina, "what?", "bot", reply_to=hidden)
    rig.fake.say(rig.general, rig.mina, "hello", "role")
    await rig.flush()
    assert [(i.said.text, i.quoted) for i in rig.seen["receive"]] == [("what?", None), (WITHHELD, None)]
    first = (await rig.reader.latest(rig.place(rig.general), 10)).messages[0]
    assert (first.id, first.edited) == (hidden.id, 0)
    found = await rig.reader.check(rig.place(rig.general), [hidden.id], urgent=False)
    assert [(said.text, said.edited > 0) for said in found.changed] == [(WITHHELD, True)] and found.blank == [hidden.id]


async def test_only_a_guild_of_the_applications_owner_is_the_operators(rig):
    rig.fake.channel("lobby", server=rig.fake.new_id("server"))
    rig.fake.application["owner"] = user_json(rig.ada) | {"id": str(int(rig.fake.server) + 3)}
    await rig.start()
    await rig.flush()
    assert rig.seen["operator_owns"] == [rig.server]


async def test_all_advised_shards_are_opened_and_announced_together(rig):
    rig.fake.shards = 3
    channels = [rig.fake.channel("lobby", server=rig.fake.guild_on_shard(shard, 3)) for shard in range(3)]
    await rig.start()
    for channel in channels:
        await rig.flush(channel)
    servers = {f"discord:{channel.server}" for channel in (*channels, rig.general)}
    assert rig.seen["connected"] == [("discord", servers)] and all(map(rig.platform.serves, servers))


async def test_a_process_serves_only_its_own_shards_and_leaves_commands_to_shard_0(rig):
    even, odd = (rig.fake.channel("lobby", server=rig.fake.guild_on_shard(shard, 2)) for shard in range(2))
    await rig.start(BACKSCROLL_DISCORD_SHARDS="1/2")
    rig.fake.say(even, rig.mina, "not mine", "bot")
    await rig.flush(odd)
    asked = (f"discord:{odd.server}", f"discord:{even.server}", "discord:dm:4194304", "slack:T1")
    assert [rig.platform.serves(server) for server in asked] == [True, False, False, False]
    assert (rig.seen["receive"], rig.fake.identifies, rig.fake.command_writes) == ([], 1, 0)


async def test_commands_are_written_only_when_they_differ(live):
    await live.stop()
    await live.start()
    await live.platform.register()
    assert live.fake.command_writes == len(live.fake.commands)
    await live.stop()
    live.fake.commands["memory"]["options"].pop()
    await live.start()
    await live.until(lambda: live.fake.command_writes == len(live.fake.commands) + 1)


async def test_stopping_lets_an_event_be_stored_and_closes_the_connection(live):
    entered = asyncio.Event()

    async def slowly(name):
        entered.set()
        await asyncio.sleep(0.1)

    live.core.before = slowly
    live.fake.say(live.general, live.mina, "last words", "bot")
    await entered.wait()
    await live.stop()
    assert live.task.cancelled() and len(live.seen["receive"]) == 1 and not live.platform.connected


async def test_a_request_to_one_more_channel_does_not_look_at_the_rate_limits_of_all_others(live, monkeypatch):
    looked = []
    monkeypatch.setattr(connection._PromptRatelimit, "is_inactive", lambda limit: looked.append(limit))
    limits = [live.platform._api.client.http.get_ratelimit(f"channel {number}") for number in range(1000)]
    assert len(set(limits)) == 1000 and len(looked) <= 1000
