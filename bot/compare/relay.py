"""A base for models that stand in front of another, to print or count what passes."""

from dataclasses import dataclass

from bot.domain.ports import Model


@dataclass
class Relay:
    model: Model

    def context_window(self, model: str) -> int:
        return self.model.context_window(model)

    def takes_images(self, model: str) -> bool:
        return self.model.takes_images(model)

    async def close(self) -> None:
        await self.model.close()
