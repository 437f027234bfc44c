"""All of the state machine's steps, and how often each is taken."""

from tests.bot.forgetting.machine.being_away import BeingAway
from tests.bot.forgetting.machine.catching_up import CatchingUp
from tests.bot.forgetting.machine.erasing import Erasing
from tests.bot.forgetting.machine.looking import Looking
from tests.bot.forgetting.machine.operating import Operating
from tests.bot.forgetting.machine.staffing import Staffing
from tests.bot.forgetting.machine.talking import Talking


class World(Talking, Erasing, CatchingUp, Operating, Looking, BeingAway, Staffing):
    """Its steps call each other, whichever module they are in."""


# Hypothesis chooses a kind, and the dice one of its steps, by weight.
TALK = {"say": 6, "converse": 3, "overhear": 2, "quote": 1, "join_a_thread": 1, "remember": 1, "import_new": 1}
ERASE = {
    "edit": 5, "delete": 5, "delete_in_bulk": 1, "delete_a_reply": 1, "delete_a_place": 1, "forget": 2, "wipe": 1,
    "forget_me": 1, "let_time_pass": 3, "erase_during_a_turn": 3, "erase_during_a_job": 2,
}  # fmt: skip
CHANGE = {"switch_strategy": 3, "change_a_setting": 3, "change_permissions": 3, "opt_out_or_in": 1, "set_retention": 2}
RUN = {"run_a_job": 2, "finish_jobs": 2, "fail_a_job": 1, "sweep": 1, "restart": 1}
LATE = {"delay": 5, "arrive_late": 2, "edit_twice": 1, "repeat_a_change": 2, "import_again": 1, "redeliver": 1}
LOOK = {"look": 3}
CATCH_UP = {"catch_up": 3, "catch_up_in_a_thread": 3, "post_a_digest": 3, "ask_the_room": 3, "ask_in_private": 2}
AWAY = {"learn": 2, "change_while_off": 4, "forward": 3, "back_up_and_restore": 1}
STAFF = {
    "give_an_answer": 3,
    "add_a_document": 3,
    "correct": 3,
    "review_a_draft": 3,
    "remove_an_answer": 1,
    "ignore_and_go_on": 2,
    "ignore_during_a_turn": 3,
    "pin_and_go_on": 1,
}
KINDS = {
    "any": TALK | ERASE | CHANGE | RUN | LATE | CATCH_UP | LOOK, "talk": TALK, "erase": ERASE, "change": CHANGE,
    "run": RUN | LOOK, "late": LATE, "away": AWAY,
}  # fmt: skip
# These steps have many paths, which a short run finds only if it takes little else.
MOSTLY_CATCHING_UP = {"catch up": CATCH_UP, "any": KINDS["any"], "catch up again": CATCH_UP}
MOSTLY_STAFF = {"staff": STAFF, "any": KINDS["any"], "away": AWAY, "staff again": STAFF}
