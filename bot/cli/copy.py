"""`backscroll copy`: copies everything into an empty database, and prints what was verified."""

import argparse

from tqdm import tqdm

from bot.cli import signals
from bot.domain.text.strings import counted
from bot.settings.environment import Config
from storage.admin.copy import copy


async def main(arguments: argparse.Namespace, config: Config) -> int:
    signals.unwind_at_next_await()
    keys = config.database_key, config.new_database_key or config.database_key
    with tqdm(desc="Copying", unit=" rows", disable=None, leave=False) as bar:
        tallies = await copy(arguments.source, arguments.target, *keys, bar.update)
    print(f"{'table':<20}{'rows':>14}  checksum")
    for table, tally in tallies.items():
        print(f"{table:<20}{tally.rows:>14,}  {tally.checksum:016x}")
    rows = counted(sum(tally.rows for tally in tallies.values()), "row")
    print(f"Copied and verified {rows}. The source is unchanged; point BACKSCROLL_DATABASE at the copy to use it.")
    return 0
