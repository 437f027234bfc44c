"""Looks at what commands show, and at what is stored."""

from tests.bot.forgetting.machine.occasion import tally
from tests.bot.forgetting.machine.stage import Stage
from tests.fakes.forgetting import canaries
from tests.fakes.rig import ADA

_MIXED_CHUNKS = (
    "SELECT c.chunk FROM chunk_messages c JOIN log m ON m.id = message GROUP BY 1 HAVING min(pool) <> max(pool)"
)


class Looking(Stage):
    async def look(self, place=None):
        """The commands that show memory are held to the rule for prompts."""
        self._expect("command", place := place or self._place(), asker=ADA)
        word = self.dice.choice([*self.account.owner, "like"])
        shown = {}
        for words in ("why", "prompt", "facts", "search like", f"search {word}", "show", "/knowledge list"):
            answer = await self._command(words, place)
            shown[words] = answer.text + "".join(file.data.decode() for file in answer.files)
            # The others show an admin what is stored, or what an earlier answer was made from.
            self.report(words, self.occasion.faults(shown[words], trust=words.startswith(("facts", "search"))))
            tally["words shown by commands"] += len(canaries(shown[words]))
        if "Digest" in shown["why"].partition("\n")[0]:
            tally["digests explained in part" if "no longer use" in shown["why"] else "digests explained"] += 1

    async def _stored_text(self):
        return " ".join(await self.rig.store.database.read(lambda tx: tx.column("SELECT body FROM texts")))

    async def audit(self):
        """Only what is held is stored, and all of that is."""

        async def read(tx):
            held = await tx.rows("SELECT session, external_id, role, text FROM messages WHERE hidden = 0")
            return held, await tx.column(_MIXED_CHUNKS)

        account, (held, mixed) = self.account, await self.rig.store.database.read(read)
        assert not self.faults, self.faults
        assert not mixed, "a chunk holds messages that differ in who may read them"
        stored = canaries(await self._stored_text())
        outlived = [word for word in stored if not account.is_held(word) and not account.owner[word].expired]
        assert not outlived, f"{outlived} were erased, and are still stored"
        whole = [known for known in account.known if not known.text_lost]
        wanted = {(place.session, known.said.text) for known in whole for place in known.copies}
        assert not (lost := wanted - {(row[0], row[3].partition("\n")[0]) for row in held}), (
            f"{lost} were not erased, and are gone"
        )
        wanted = {word for known in whole if known.copies for word in known.forwarded}
        assert not (lost := wanted - set(stored)), f"the forwarded {lost} were not erased, and are gone"
        assert not (lost := {one.said.text for one in account.answers if one.copies} - {row[3] for row in held}), (
            f"the official answers {lost} were not erased, and are gone"
        )
        asked = {word for one in account.answers if one.question and one.question.copies for word in one.question.words}
        copied = {word for row in held if row[1] == "question" for word in canaries(row[3])}
        assert not (lost := asked - copied), f"the corrections' questions {lost} were not erased, and are gone"
        assert not (kept := copied - asked - {word for word, known in account.owner.items() if known.expired}), (
            f"the corrections' questions {kept} were erased, and are still stored"
        )
        tally["forwards held"] += len(wanted)
        wanted = {reply.id for reply in account.replies if reply.must_stay}
        assert not (lost := wanted - {row[1] for row in held}), f"the replies {lost} had no reason to go"
