"""Keeping the app open whatever goes wrong."""

from textual.message import Message
from textual.message_pump import MessagePump


class Guarded(MessagePump):
    """Textual stops a widget for good at its first error. This one reports it and carries on."""

    async def _dispatch_message(self, message: Message) -> None:
        try:
            await super()._dispatch_message(message)
        except Exception as error:
            self.app._handle_exception(error)
