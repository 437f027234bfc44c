"""The platform of the state machine: it has the account's messages and permissions."""

from bot.domain import limits
from bot.domain.messages import Incoming
from bot.domain.ports import Channel, Checked, HistoryPage, PastPage
from tests.bot.forgetting.machine.occasion import tally
from tests.fakes.forgetting import NAMES
from tests.fakes.past import PastPlatform


class Platform(PastPlatform):
    check_size, learning = 5, False

    def __init__(self, world):
        super().__init__()
        self.world, self.account = world, world.account

    async def audiences(self, target, channels):
        return self.account.audiences()

    async def channels(self, server):
        return [Channel(place, name) for place, name in NAMES.items() if place.server == server]

    async def readable_by(self, server, member_id):
        return {channel for channel, readers in self.account.readers.items() if readers is None or member_id in readers}

    async def post(self, place, text, request_id, part):
        if (occasion := self.world.occasion).kind in ("digest", "unasked answer"):
            self.world.report(f"a posted {occasion.kind}", occasion.faults(text))
            await self.world.wait("post")
        return await super().post(place, text, request_id, part)

    async def check(self, place, ids, *, urgent, optional):
        asked = set(ids[: self.check_size])
        found = [known for known in self.account.known if known.said.id in asked]
        gone = {known.said.id for known in found if known.deleted}
        tally["checks before a use"] += urgent
        return Checked(asked - gone, gone, [known.said for known in found if known.said.edited and not known.deleted])

    async def read_past(self, place, since, until, cursor, *, archived):
        if not self.learning:
            return PastPage()
        account = self.account
        found = [k for k in account.known if k.place == place and not (k.note or k.deleted) and k.said.time >= since]
        for known in found:
            tally["messages learned"] += not (known.copies or known.barred)
            account.store(known, place)
        account.expire(self.world.rig.now)
        threads = {other: self.world.rig.now for other in account.places if other.parent == place.session}
        return PastPage([Incoming(place, known.said, False) for known in found], threads)

    async def thread_start(self, place, before_id, limit):
        """The account follows what the bot reads."""
        rereading, found = place in self.account.joined, self._versions(place, before_id)
        self._store(place, found, since_wipe=rereading)
        return [said for _, said in found]

    async def latest(self, place, limit):
        if limit != limits.CATCH_UP_THREAD:
            return HistoryPage([known.said for known in self._past(place) if not known.deleted], 0)
        found, listen = self._versions(place), self.account.setting(place, "listen")
        fresh = [(known, said) for known, said in found if not self.account.is_too_old(known)]
        tally[f"whole threads under listen {listen}"] += 1
        if listen != "all":
            self.world.occasion.fetched = [known for known, _ in fresh]
        elif fresh:
            self._store(place, fresh, since_wipe=True)
        return HistoryPage([said for _, said in found], 0)

    def _store(self, place, found, *, since_wipe):
        account = self.account
        account.joined.add(place)
        for known, said in found:
            if said == known.said and not (since_wipe and account.wiped_since(known, place)):
                account.store(known, place)
        account.expire(self.world.rig.now)

    def _versions(self, thread, but=""):
        """A slow answer may hold a message as it was before an edit."""
        choose = self.world.dice.choice
        found = [(k, choose([k.said, k.said, k.first])) for k in self._past(thread) if k.said.id != but]
        found = [(k, k.said if k in self.account.unheard else said) for k, said in found]
        found = [(k, said) for k, said in found if not (k.deleted and k in self.account.unheard)]
        tally["old versions read back"] += sum(said != known.said for known, said in found)
        return found

    def _past(self, thread):
        """Deleted messages too, as a platform's cache may hand them back."""
        root = thread.session.rpartition(":")[2]
        return [k for k in self.account.known if not k.note and (k.place == thread or k.said.id == root)]
