"""What the bot tells members in words of its own."""

from bot.domain import limits
from bot.domain.commands import Button

AUTOMATIC = "_An automatic answer from {}. It may be out of date._"
SOLVED_BUTTON = Button("That solved it", "reply-solved", "solved", "primary")
HELP_BUTTON = Button("Get a person", "reply-help", "help", "secondary")
BUSY = "I have too many messages waiting right now, so I did not take this one. Please try again in a little while."
CANNOT_STORE = "I could not store this message, because my database is not working. Please send it again later."
DATABASE_DOWN = "My database is not working right now. I will answer here once it is back."
DIGEST_MARK = "**Digest"  # A digest is found again by this beginning, where posts carry no other mark.
DIGEST_TITLES = {span: f"{DIGEST_MARK} of the last {span}**" for span in ("day", "week")}
EXPIRED = "Sorry, I was offline for too long to answer this in time. Please ask again if you still need it."
FAULT = "Sorry, something went wrong on my side. The cause is in my operator's log."
HOW_TO_CORRECT = (
    "If it was wrong, I may say the same again. `/knowledge answer` gives me the right answer to its question. "
    "Next time, pick “Correct this answer” in the reply's menu, or use `/knowledge correct`, before you remove it: "
    "that also stops me from recalling what it rested on."
)
KEPT_CHANGING = "Sorry, the messages that I was reading kept changing. Please ask again."
LEARNED = "I have finished reading past messages. `/memory show` says what I have."
LEARNED_IN_PART = "I have read the past messages that I could. `/memory show` tells an admin what is missing."
LOOKING = "Looking it up…"
MENTION_ME = "Nothing was changed. To give a command, mention me before `!memory`."
NOT_ALLOWED = "Sorry, my answer was refused here, perhaps by a moderation filter."
OPTED_OUT = "you have opted out, so nothing of yours is stored; use /memory opt-in first"
STOPPING = "Sorry, I had to restart before I could answer. Please ask again."
TOO_LARGE = f"That message is over my limit of {limits.MESSAGE_CHARACTERS:,} characters. Please send a shorter one."
TRUNCATED = "\n\n(The model stopped at its output limit.)"
_WAY_OUT = "`/memory opt-out` keeps yours out, and `/memory forget-me` erases them."
LISTENING = f"From now on I remember every message here, not only those addressed to me. {_WAY_OUT}"
GREETING = (
    "Hello! Mention me with a question, and I answer from what I remember.\n"
    "An admin can press **Learn** to have me read the past of this server's channels, and keep up from then on. "
    "I first show what I would read, and read nothing until they confirm.\n"
    "`/memory help` lists the commands, and `/memory opt-out` keeps your messages out."
)
LEARN_BUTTON = Button("Learn", "learn server", "learn", "primary")


def learning(whole_server: bool) -> str:
    what, where = ("this server's channels", "in them") if whole_server else ("this channel", "here")
    start = f"An admin has asked me to read the past of {what}, so that I can answer from it."
    return f"{start} {LISTENING.replace('here', where)}"


def storing(listening: bool, learned: bool) -> str:
    past = "An admin has had me read the past of this channel"
    if listening:
        return f"{past} too. {LISTENING}" if learned else LISTENING
    return f"{past}. `/memory forget-me` erases your messages."


def corrected(text: str, by: str) -> str:
    """The name comes first, where no unclosed code block of the text can swallow it."""
    return f"**Corrected by {by}:**\n{text}"


def too_fast(rate: int) -> str:
    return f"You have reached this server's limit of {rate:,} replies a minute. Please wait a little, then ask again."


def failed(cause: object) -> str:
    return f"Sorry, I could not answer: {str(cause).rstrip('.')}."


def unmarked(reply: str) -> str:
    """Returns a reply without the last line that marks it as automatic, if it has one."""
    return reply.rsplit("\n\n" + AUTOMATIC.partition("{")[0], 1)[0]
