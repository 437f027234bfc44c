"""Tells whether a member asks for a person instead of the bot."""

import re

_READ = 400
_PERSON = (
    r"(?:(?:an?|the|some|any|real|actual|live) )*"
    r"(?:human(?: being)?s?|person|people|mod(?:erator)?s?|admins?|staff(?: member)?|support|agent|some(?:one|body))"
)
_HUMAN = r"(?:(?:an?|some|any|real|actual|live) )*(?:humans?|(?:real|actual|live) person|mod(?:erator)?s?)"
_END = r"(?= *(?:$|[.,!?;\n])| (?:please|pls|plz|now|here|instead|about|around|available|to (?:help|look)|who|from)\b)"
_ASKS = re.compile(
    rf"\b(?:(?:talk|speak|chat) (?:to|with)|(?:connect|transfer|escalate|put) (?:me|this)(?: through)? (?:to|with)) "
    rf"{_PERSON}{_END}"
    rf"|\b(?:want|need|like|prefer|get(?: me)?|call|ask|reach|contact|is there|are there|help from) {_HUMAN}{_END}"
    rf"|\b(?:want|need|get(?: me)?) a person{_END}|\b(?:can|could) {_HUMAN} (?:please )?(?:help|look|take|check)\b"
    rf"|^\W*{_HUMAN}(?:,? (?:help|please|pls|plz|here))*\W*$"
    r"|hablar con (?:una? )?(?:humano|persona|alguien|moderador)"
    r"|falar com (?:uma? )?(?:humano|pessoa|alguém|atendente)"
    r"|parler (?:à|avec) (?:une? )?(?:humain|personne|quelqu)"
    r"|mit (?:einem Menschen|einer Person|jemandem) (?:sprechen|reden)"
    r"|(?:поговорить|связаться) с (?:живым )?(?:человеком|оператором)"
    r"|(?:상담원|사람)(?:과|이랑|하고)? ?(?:연결|대화|얘기)|转人工|人工客服|(?:人間|担当者)と話",
    re.IGNORECASE,
)


def asks_for_person(text: str) -> bool:
    return len(text) <= _READ and bool(_ASKS.search(text))
