"""`backscroll setup` in a pipe: prints how to create the app on a platform."""

import argparse
import sys

from bot.domain.errors import InputError
from bot.settings.environment import Config


async def main(arguments: argparse.Namespace, config: Config) -> int:
    if not arguments.platform:
        raise InputError("the following arguments are required: platform; see `backscroll setup --help`")
    if arguments.platform == "discord":
        from adapters.discord.setup import instructions

        print(instructions(config))
    else:
        from adapters.slack.setup import STEPS, manifest

        print(STEPS, file=sys.stderr)  # Only the manifest goes to stdout, so that it can be piped.
        print(manifest())
    return 0
