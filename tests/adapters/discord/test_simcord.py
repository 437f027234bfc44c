"""The adapter against simcord, a Discord simulator by other authors."""

import discord
import simcord

from adapters.discord.client import DiscordPlatform
from adapters.discord.slash_command import definitions
from bot.domain.audience import may_feed
from bot.domain.commands import Answer, Button
from bot.domain.places import Place
from bot.settings.environment import parse_config
from tests.fakes.adapter_rig import Recorder


async def test_a_conversation_an_edit_a_delete_and_a_wipe():
    core, nowhere = Recorder(), "http://127.0.0.1:9/api/v10"  # simcord replaces the transport
    platform = DiscordPlatform(parse_config({"DISCORD_TOKEN": "unused", "BACKSCROLL_DISCORD_API_URL": nowhere}), core)
    client = platform.new_client()
    platform._api.use(client)
    async with simcord.run(client, shard_count=1) as env:
        # simcord lacks the route that registers one command, so `register` would raise if it saw a difference.
        await client.http.bulk_upsert_global_commands(client.application_id, definitions())
        await platform.register()
        guild = env.create_guild()
        general = guild.create_text_channel("general")
        hidden = {guild.default_role: discord.PermissionOverwrite(view_channel=False)}
        staff = guild.create_text_channel("staff", overwrites=hidden)
        managers = guild.create_role("Managers", permissions=discord.Permissions(manage_guild=True))
        ada, mina = (
            guild.add_member(env.create_user("ada"), roles=[managers]),
            guild.add_member(env.create_user("mina")),
        )
        here, there = (Place(f"discord:{guild.id}:{channel.id}") for channel in (general, staff))

        request = await mina.send(general, f"{client.user.mention} tell {ada.mention} that it is on Monday")
        [incoming] = core.seen["receive"]
        assert (incoming.place, incoming.addressed) == (here, True)
        assert incoming.said.text == "tell @ada that it is on Monday"
        post = await platform.sender.post(here, "I wi", incoming.said.id, 0)
        assert await platform.sender.edit(here, post, "I will, @everyone.")
        assert general.last_message.content == "I will, @everyone." and not general.last_message.mention_everyone
        assert await platform.sender.find_posts(here, incoming.said.id) == [post]

        await mina.edit(request, f"{client.user.mention} it is on Friday")
        await mina.delete(request)
        assert core.seen["edited"][0][1].text == "it is on Friday"
        assert core.seen["deleted"] == [(here, [str(request.id)])]
        assert [said.id for said in (await platform.reader.latest(here, 10)).messages] == [post]

        found = await platform.reader.audiences(here, [there.session])
        assert here.session in found and not may_feed(found.get(there.session), found[here.session])

        choices = await ada.autocomplete(general, "memory set", "value", "ch", setting="reach")
        assert [choice["value"] for choice in choices] == ["channel"]
        core.answer = Answer("That would erase 1 message.", button=Button("Wipe", "wipe here confirm"))
        offer = await ada.slash(general, "memory wipe", scope="here")
        assert offer.ephemeral and offer.response.content == core.answer.text
        core.answer = Answer("Wiped.")
        [outcome] = (await ada.click(offer.response, label="Wipe")).followups
        assert outcome.ephemeral and outcome.content == "Wiped."
        await mina.slash(general, "memory k", value=2)
        assert [(call.words, call.options, call.is_admin) for call in core.seen["command"]] == [
            ("wipe", {"scope": "here"}, True),
            ("wipe here confirm", None, True),
            ("k", {"value": 2}, False),
        ]
