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
    subject_id: str = ""  # an author id, if the subject is known to be a member
    object_id: str = ""
    number: int = 0  # its place among the facts of its message
