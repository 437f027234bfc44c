"""The Slack app's manifest, and the steps that lead from it to two tokens."""

import json
from urllib.parse import quote

from adapters.forms import menus
from bot.commands.spec import commands
from bot.domain.commands import SLASH_COMMANDS

SCOPES = {
    "app_mentions:read": "hear mentions",
    "channels:history": "hear messages, edits and deletions in public channels",
    "groups:history": "hear them in private channels",
    "im:history": "hear them in DMs",
    "mpim:history": "hear them in group DMs",
    "chat:write": "reply",
    "commands": "offer /memory, /knowledge and the message shortcuts",
    "users:read": "know names, admins and guests",
    "channels:read": "know who can read a public channel",
    "groups:read": "know who can read a private channel",
    "im:read": "know who can read a DM",
    "mpim:read": "know who can read a group DM",
    "files:read": "read attachments",
    "files:write": "send exports, prompts and charts",
    "im:write": "open the DM that files go to",
    "reactions:write": "show that a reply is under way",
    "channels:join": "join public channels for /memory learn",
    "reactions:read": "hear ratings, and the ✅ that marks a solution",
    "usergroups:read": "count a user group's members as staff",
}
# An install from an older manifest lacks these, and still works.
OPTIONAL_SCOPES = frozenset({"channels:join", "reactions:read", "usergroups:read"})
EVENTS = (
    "app_mention", "message.channels", "message.groups", "message.im", "message.mpim",
    "channel_deleted", "group_deleted", "channel_id_changed", "channel_left", "group_left", "member_joined_channel",
    "member_left_channel", "app_uninstalled", "tokens_revoked",
    "reaction_added", "reaction_removed", "subteam_members_changed", "subteam_updated",
)  # fmt: skip

STEPS = """\
1. Open https://api.slack.com/apps, choose Create New App, then From a manifest, and pick your workspace.
2. Paste the manifest as JSON, and create the app.
3. Under Basic Information, App-Level Tokens, generate a token with the scope connections:write.
   Put it in .env as SLACK_APP_TOKEN=xapp-...
4. Under Install App, install it to the workspace. Put the Bot User OAuth Token in .env as SLACK_BOT_TOKEN=xoxb-...
5. Run `backscroll doctor`, then `backscroll run`.
6. In a channel, write `/invite @Backscroll`, then mention it.
7. As an admin, run `/memory learn` there, so that it reads what was said before.

Leave the app's distribution off. Slack lets a distributed app read only 15 messages of history a minute."""


def creation_link() -> str:
    """The link opens Slack's page for a new app, with the manifest filled in."""
    compact = json.dumps(json.loads(manifest()), separators=(",", ":"))
    return f"https://api.slack.com/apps?new_app=1&manifest_json={quote(compact, safe='')}"


def _usage_hint(slash: str) -> str:
    shown = [one for one in commands(slash) if one.common] or commands(slash)
    return " | ".join(["help", *(one.name for one in shown)])


def manifest() -> str:
    slash_commands = [
        {
            "command": f"/{slash}",
            "description": meaning,
            "usage_hint": _usage_hint(slash),
            "should_escape": True,
        }
        for slash, meaning in SLASH_COMMANDS.items()
    ]
    shortcuts = [
        {"name": label, "type": "message", "callback_id": command.words, "description": command.meaning}
        for label, command in menus().items()
    ]
    return json.dumps(
        {
            "display_information": {"name": "Backscroll", "description": "A chat bot that remembers, and forgets"},
            "features": {
                "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
                "bot_user": {"display_name": "Backscroll", "always_online": True},
                "shortcuts": shortcuts,
                "slash_commands": slash_commands,
            },
            "oauth_config": {"scopes": {"bot": list(SCOPES)}},
            "settings": {
                "event_subscriptions": {"bot_events": EVENTS},
                "interactivity": {"is_enabled": True},
                "org_deploy_enabled": False,
                "socket_mode_enabled": True,
                "token_rotation_enabled": False,
            },
        },
        indent=2,
    )
