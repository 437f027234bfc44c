"""The container runs this module as its health check. It exits 0 if this machine's bot is healthy."""

import sys
from http.client import HTTPConnection, HTTPException

from bot.domain.errors import InputError
from bot.settings.environment import load_config

_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def main() -> int:
    try:
        if not (address := load_config().http):
            print("BACKSCROLL_HTTP is off, so there is nothing to check")
            return 0
        # Unlike urllib, this uses no proxy.
        connection = HTTPConnection(_LOOPBACK.get(address[0], address[0]), address[1], timeout=8)
        connection.request("GET", "/healthz")
        response = connection.getresponse()
        print(response.read().decode(errors="replace"))
    except (OSError, HTTPException, InputError) as error:
        print(f"no answer from /healthz: {error}")
        return 1
    return int(response.status != 200)


if __name__ == "__main__":
    sys.exit(main())
