"""Failures that people are told about in words. No message here may quote a secret or a chat message."""


class BackscrollError(Exception):
    """The error is shown as one message, with no traceback. The command line exits with 1."""


class InputError(BackscrollError):
    """The usage, a setting or the input is wrong. The command line exits with 2."""


class StorageError(BackscrollError):
    """The database is full, locked, damaged or out of reach. The failed transaction changed nothing."""


class DisconnectedError(StorageError):
    """The database server is out of reach, as during a restart. A commit under way may or may not have happened."""


class ModelError(BackscrollError):
    """The model gave no usable answer, even after retries. The message is fit to show to a member."""


class ContextOverflowError(ModelError):
    """The prompt was too long for the server: a shorter one may work."""


class BudgetError(BackscrollError):
    """The server has spent its `daily-tokens`."""


class StaleError(Exception):
    """A prompt holds something that has been erased or edited."""


class PlatformError(BackscrollError):
    """A platform call failed in a way that may pass."""


class RateLimitError(PlatformError):
    """A call was not made, because it would have had to wait for the platform's rate limit."""


class CannotPostError(PlatformError):
    """Trying again cannot help: a permission is missing, or the place is gone. The message names which."""


class CannotReadError(PlatformError):
    """Reading a place again cannot help, as for want of a permission."""


class NoAccessError(CannotReadError):
    """The bot is not in the channel or the private thread."""


class NoSuchChannelError(NoAccessError):
    """The channel was deleted, or is private and the bot was removed from it. Slack does not say which."""
