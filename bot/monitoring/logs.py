"""Structured logs on stderr, without message text or secrets."""

import json
import logging
import re
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path

from bot.domain.errors import BackscrollError
from bot.domain.text.strings import printable
from bot.settings.environment import VARIABLES, Config

_OURS = ("bot", "adapters", "storage")
_URL_SECRETS = re.compile(r"(?<=://)[^/@\s]+@|(?<=\?)\S+")
_PAYLOAD = re.compile(r"[{\[].*", re.DOTALL)


class Formatter(logging.Formatter):
    def __init__(self, as_json: bool, secrets: list[str]) -> None:
        super().__init__()
        self._as_json, self._secrets = as_json, secrets

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if record.name.partition(".")[0] not in _OURS:  # An SDK may quote the payload that it failed on.
            message = _PAYLOAD.sub("…", message.partition("\n")[0])[:200]
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._clean(message),
        }
        if record.exc_info and record.exc_info[1]:
            fields["error"] = self._clean(describe(record.exc_info[1]))
        if self._as_json:
            return json.dumps(fields)
        return " ".join(f"{k}={json.dumps(v, ensure_ascii=False) if ' ' in v else v}" for k, v in fields.items())

    def _clean(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return " ".join(printable(_URL_SECRETS.sub("…", text)).split())


def describe(error: BaseException) -> str:
    """Gives an error's type and origin. Its message is shown only for our own errors, which quote nobody."""
    frames = traceback.extract_tb(error.__traceback__)[-8:]
    trail = " < ".join(f"{'/'.join(Path(f.filename).parts[-2:])}:{f.lineno}" for f in reversed(frames))
    return f"{error if isinstance(error, BackscrollError) else type(error).__name__} at {trail}"


def set_up_logging(config: Config) -> None:
    hidden = [entry.name for entry in VARIABLES.values() if entry.metadata["secret"] and entry.name != "database"]
    found = [*(getattr(config, name) for name in hidden), *(value for _, value in config.model_headers)]
    secrets = [secret for secret in found if isinstance(secret, str) and len(secret) >= 8]
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(Formatter(config.log_format == "json", secrets))
    # Libraries stay at warnings: below that, SDKs log whole payloads.
    logging.basicConfig(
        level=max(logging.WARNING, logging.getLevelName(config.log_level.upper())), handlers=[handler], force=True
    )
    for name in _OURS:
        logging.getLogger(name).setLevel(config.log_level.upper())
