"""`Platform`: starting, staying connected and stopping."""

import inspect
import logging

import pytest

from bot.domain.errors import InputError
from bot.domain.ports import Platform, PlatformReader, Sender


async def test_an_adapter_has_every_member_of_its_ports_with_the_same_arguments(any_rig):
    for port, part in ((Platform, any_rig.platform), (Sender, any_rig.sender), (PlatformReader, any_rig.reader)):
        for name in (name for name in (*vars(port), *port.__annotations__) if not name.startswith("_")):
            promised, given = vars(port).get(name), getattr(part, name)
            if inspect.isfunction(promised):
                assert list(inspect.signature(given).parameters) == list(inspect.signature(promised).parameters)[1:]
                assert inspect.iscoroutinefunction(given) == inspect.iscoroutinefunction(promised), name


async def test_it_serves_the_places_that_it_reports_and_no_other_platforms(any_rig):
    place, platform = (await any_rig.ask("Hello")).place, any_rig.platform
    assert platform.connected and place.platform == platform.name
    assert platform.serves(place.server) and not platform.serves("elsewhere:1")


async def test_it_runs_until_it_is_cancelled(any_rig):
    await any_rig.ask("Hello")
    assert not any_rig.task.done()
    await any_rig.stop()
    assert any_rig.task.cancelled()


async def test_a_start_tells_the_core_which_servers_it_holds(rig):
    [(name, servers)] = rig.seen["connected"]
    assert (name, list(servers)) == (rig.fake.name, [rig.server])


async def test_a_token_that_can_never_work_is_named_and_not_quoted(unstarted):
    with pytest.raises(InputError, match=unstarted.token_variable) as raised:
        await unstarted.launch(**{unstarted.token_variable: "xoxb-wrong"})
    assert "xoxb-wrong" not in str(raised.value) and not unstarted.platform.connected


async def test_a_dropped_socket_is_opened_again_and_is_no_removal(rig):
    await rig.fake.drop()
    await rig.ask("Still there?")
    await rig.until(lambda: rig.platform.connected)
    assert rig.fake.connections == 2 and rig.seen["removed"] == []


async def test_it_is_not_connected_after_a_stop(rig):
    await rig.stop()
    assert not rig.platform.connected


async def test_no_log_level_shows_a_message_or_a_token(unstarted, caplog):
    caplog.set_level(logging.DEBUG)
    await (rig := unstarted).start()
    new = await rig.ask("rhubarb")
    rig.send_unknown_event("rhubarb")
    await rig.sender.post(new.place, "rhubarb", new.said.id, 0)
    await rig.flush()
    assert rig.start_logged in caplog.text
    assert not [word for word in ("rhubarb", *rig.secrets) if word in caplog.text]


async def test_the_bot_knows_the_name_that_members_see(rig):
    assert rig.platform.own_name(rig.server) == rig.fake.bot.name != ""
