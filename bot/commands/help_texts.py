"""What `/memory help NAME` says beyond the one line of each table."""

COMMANDS = {
    "show": "It lists every setting in force, marks those that an admin changed, and gives the progress of `learn`.",
    "help": "Give it the name of a command, a setting or a strategy, as in `/memory help reach`.",
    "why": "It links to the messages that I was shown for my last reply, and puts those that I cited first.",
    "search": (
        "It shows each match with its channel, its date and its answer. Narrow it with `from:Mina`, `in:#help`, "
        "`since:7d`, `before:2026-05-08` or `during:March`. Put a name of two words in quotes."
    ),
    "ask": (
        "Only you see the answer, and neither it nor your question is stored. Where `reach` is server, I draw on every "
        "channel that you can read, private ones too."
    ),
    "catch-up": (
        "I read every message of the period, and tell only you what concerns you, what was decided and what is open. "
        "With no text, that is this whole thread, or this channel since you last wrote here: one to seven days."
    ),
    "facts": "Facts such as who lives where are collected only under the graph and entity strategies.",
    "remember": "I am shown the notes with every question here, so use one for what I must always know.",
    "forget": "You can remove your own, and an admin anybody's. The message itself stays in the chat.",
    "export": "It holds your messages, your notes and your usage, and only you get it.",
    "forget-me": "It first says what would go. It cannot be undone. To keep new messages out as well, use `opt-out`.",
    "opt-out": "What I already hold of yours stays until you use `forget-me`.",
    "opt-in": "It applies to what you say from then on.",
    "mute": (
        "Use it when people go on talking among themselves. On Slack, mention me with `!memory mute` in the thread."
    ),
    "unmute": "On Slack, mention me with `!memory unmute` in the thread.",
    "learn": (
        "It first shows what it would read and change. `/memory learn 90d server` reads 90 days of every channel. It "
        "costs no chat tokens, and members are told. `/memory help listen` says what it turns on."
    ),
    "set": "A channel's value beats the server's, and its threads follow it. `/memory help NAME` explains a setting.",
    "unset": "A channel goes back to the server's value, and the server to the default.",
    "wipe": (
        "It first says what would go. It cannot be undone, and `learn` does not read it again. Chat is not deleted."
    ),
    "prompt": "It comes as a file, with the tokens that each part took. Use it when an answer makes no sense.",
    "usage": "A token is about three quarters of a word, and is what the model's provider charges for.",
    "audit": "It lists the latest changes with who made them, and never holds anybody's words.",
}

SETTINGS = {
    "strategy": "It decides what I am shown of the past when I answer. hybrid suits most servers.",
    "k": "It is how many questions and answers back I can see. Only the window strategy uses it.",
    "tokens": "It is how much of the past I am shown with each question: 2,000 is about 1,500 words. More costs more. "
    "The buffer and window strategies ignore it.",
    "reach": (
        "It decides where I look for an answer: this thread alone (session), this channel with its threads, or the "
        "whole server. Even then I use a channel only if all who can read my answer can read that one too."
    ),
    "listen": "With addressed, I remember only what is said to me. With all, I remember every message, and say so.",
    "respond": "Turn it off to keep me out of a channel: I neither answer nor remember there.",
    "notes": "It decides who may pin notes with `/memory remember`. I am shown notes with every question.",
    "timezone": "It decides what “yesterday” means, the dates that I give, and when the daily budget starts again.",
    "follow-up": "With threads, somebody whom I have answered in a thread need not mention me again there.",
    "retention": (
        "Messages and notes that are older than this are erased from my memory, for good. The chat keeps them."
    ),
    "persona": "It is my standing instructions: who I am, my tone, my language, and any house rules.",
    "format": "It is how the past is handed to the model. Leave it at messages, unless your model needs one text.",
    "template": "With `format` text, it says where the past ({history}) and the question ({input}) go.",
    "model": "It picks the AI model that writes my answers, from those that my operator allows.",
    "temperature": "Lower makes my answers steadier, and higher more varied. Some models ignore it.",
    "stream": "When on, my answer appears as it is written. When off, it is posted once it is complete.",
    "member-rate": "It is how many answers one member can get in a minute, so that nobody can run up the bill.",
    "daily-tokens": (
        "It caps what the whole server may spend in a day. One member may use three quarters of what the others leave. "
        "Once it is spent, I say so until the next day."
    ),
    "digest": (
        "At that time in `timezone`, I post in this channel what happened in the last day or week, in all that it may "
        "recall. With nothing to tell, I post nothing."
    ),
    "auto-answer": (
        "When somebody asks the channel what was answered before, I give that answer with its link, unless a person is "
        "quicker. Otherwise I stay quiet. It needs `listen all`."
    ),
    "lookups": (
        "Under `hybrid`, the model may search, read and catch up by itself before it answers. Each round is one more "
        "model call, and 0 turns that off."
    ),
}

STRATEGIES = {
    "hybrid": "I see the latest messages, a summary, and the older conversations that best match the question.",
    "buffer": "I see the whole of this channel or thread, as far as the model can take it. That costs the most.",
    "window": "I see only the last `k` questions and answers.",
    "token-buffer": "I see as many of the latest messages as fit `tokens`.",
    "summary": "I see a running summary, and what it does not cover yet.",
    "summary-buffer": "I see the latest messages, and a summary of all before them.",
    "vector": "I see only the older messages that are nearest in meaning to the question.",
    "graph": "I see facts about what the question names. Collecting them takes many calls to the model.",
    "entity": "I see a profile of each person or thing that the question names. That takes many calls to the model.",
}
