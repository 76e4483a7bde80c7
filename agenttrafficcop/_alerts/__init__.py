"""Tells Slack, Discord and other programs of each stop, off the agent's thread.

Dispatcher (one per guard) -> Lane (one per URL: queue, worker, pace) -> Courier (one request) -> Notifier (its body)
"""

from .discord import Discord
from .dispatcher import Dispatcher, notifiers_for
from .notifier import Notifier
from .slack import Slack
from .webhook import Webhook

__all__ = ["Discord", "Dispatcher", "Notifier", "Slack", "Webhook", "notifiers_for"]
