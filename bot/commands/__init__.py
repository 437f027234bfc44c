"""The chat commands. Importing this package declares those of every file in `handlers`."""

from importlib import import_module
from pkgutil import iter_modules

from bot.commands import handlers

for _module in iter_modules(handlers.__path__, f"{handlers.__name__}."):
    import_module(_module.name)
