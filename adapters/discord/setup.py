"""Tells an operator what to do in Discord's Developer Portal. It needs no network and loads no SDK."""

import base64
import re

from bot.settings.environment import Config

PORTAL = "https://discord.com/developers/applications"
PERMISSIONS = {
    "View Channel": 1 << 10,
    "Send Messages": 1 << 11,
    "Send Messages in Threads": 1 << 38,
    "Read Message History": 1 << 16,
    "Attach Files": 1 << 15,
    "Embed Links": 1 << 14,
}
VIEW_AUDIT_LOG, MENTION_EVERYONE, MANAGE_THREADS = 1 << 7, 1 << 17, 1 << 34
MAKE_MENTIONABLE = 'switch on "Allow anyone to @mention this role" under Server Settings > Roles'
# The invite link leaves Manage Threads out, since on a whole server it would let the bot hear every private thread.
OPTIONAL = {
    VIEW_AUDIT_LOG: "with View Audit Log, it tells staff who delete one of its replies how to correct it",
    MANAGE_THREADS: "with Manage Threads in a forum (Edit Channel > Permissions), it applies a tag named Solved",
    MENTION_EVERYONE: f"with Mention All Roles, `hand-off` can ping any role; without it, {MAKE_MENTIONABLE}",
}
BAD_TOKEN = f"Discord refused DISCORD_TOKEN; get a new one at {PORTAL} (your app > Bot > Reset Token)"
CONTENT_OFF = (
    "Discord's Message Content Intent is off, so the bot reads only mentions, replies and DMs. For follow-ups in "
    f"threads, `listen all` and `/memory learn`, switch it on at {PORTAL} "
    "(your app > Bot > Privileged Gateway Intents) and restart"
)


def application_id(token: str) -> str | None:
    """A token begins with the bot's id in base64, and that is its application's id too."""
    head = token.partition(".")[0]
    try:
        decoded = base64.urlsafe_b64decode(head + "=" * (-len(head) % 4)).decode()
    except ValueError:
        return None
    return decoded if re.fullmatch(r"[0-9]{15,20}", decoded) else None


def invite_link(application: str) -> str:
    permissions = sum(PERMISSIONS.values()) | VIEW_AUDIT_LOG
    query = f"client_id={application}&scope=bot+applications.commands&permissions={permissions}"
    return f"https://discord.com/oauth2/authorize?{query}"


def instructions(config: Config) -> str:
    application = application_id(config.discord_token)
    if config.discord_token:
        advice = "DISCORD_TOKEN does not look like a bot token (the client secret and public key are not it)."
    else:
        advice = "Once DISCORD_TOKEN is set, this command fills in the id."
    hint = "" if application else f"\n   APPLICATION_ID is on the General Information page.\n   {advice}"
    return f"""\
1. Open {PORTAL} and choose New Application.
2. On the Bot page, choose Reset Token, and put the token in a file named .env:
     DISCORD_TOKEN=...
3. On the same page, under Privileged Gateway Intents, switch on Message Content Intent.
   Without it the bot reads only mentions, replies and DMs, and cannot learn a server's past.
4. Invite the bot to your server (you need Manage Server there):
     {invite_link(application or "APPLICATION_ID")}{hint}
   It asks for: {", ".join(PERMISSIONS)}.
   It also asks for View Audit Log, which you may refuse. The bot works without these three:
     {OPTIONAL[VIEW_AUDIT_LOG]};
     {OPTIONAL[MANAGE_THREADS]};
     {OPTIONAL[MENTION_EVERYONE]}.
5. Discord's developer terms ask that stored data is encrypted. Make a key:
     python3 -c "import secrets; print(secrets.token_urlsafe(32))"
   Keep a copy, since nothing can be read without it, and add it to .env:
     BACKSCROLL_DATABASE_KEY=...
   If you have a database already, as after `backscroll chat`, encrypt it before you add that line:
     BACKSCROLL_NEW_DATABASE_KEY=... backscroll rekey
   With PostgreSQL, set no key, and encrypt the server's disk.
6. They also ask for a privacy policy. Publish a copy of docs/privacy.md that says who you are, how to reach you and
   which model provider you use. Enter its address as Privacy Policy URL on the General Information page.
7. Run `backscroll doctor`, then `backscroll run`. Mention the bot, or type /memory help or /knowledge list.

While the bot is public, anybody can invite it. Strangers' servers and DMs together may spend 2,000,000 tokens a day.
To keep them out, set BACKSCROLL_ALLOWED_SERVERS and BACKSCROLL_DMS=off, or set Install Link to None under
Installation and then switch off Public Bot."""
