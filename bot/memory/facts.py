"""Facts, as the `graph` and `entity` strategies read them."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Fact:
    subject: str
    relation: str
    object: str
    time: float
    session: str
    message_id: int  # the message that stated it
    batch: tuple[int, ...]  # all messages that the model read with that one: erasing any of them erases the fact
    superseded: bool = False
