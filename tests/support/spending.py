"""Prices that do not change with the date, and a guard on SQLite that notes each use of it on the test's event loop."""

import asyncio
import threading
import traceback
from contextlib import suppress

from agenttrafficcop import Guard, Price

PRICES = dict.fromkeys(["gpt-4o", "gpt-4o-mini"], Price(input=10, cached=5, output=100))
"""A call to the scripted provider costs two cents."""


def costs(status):
    """The calls and dollars of each agent."""
    return {agent: (spent.model_calls, spent.cost_usd) for agent, spent in status.by_agent.items()}


class SqliteGuard(Guard):
    def __init__(self, folder, **options):
        super().__init__(store=f"sqlite:///{folder}/cop.db", prices=PRICES, **options)
        self.on_loop = []
        """For each use of the store that blocked this thread's event loop, the adapter's functions that led to it."""
        store = self._engine.store
        store.apply, store.read = self._noting(store.apply), self._noting(store.read)

    def _noting(self, use):
        home = threading.current_thread()

        def noted(*args, **options):
            with suppress(RuntimeError):
                asyncio.get_running_loop()
                names = {frame.name for frame in traceback.extract_stack() if "integrations" in frame.filename}
                if names and threading.current_thread() is home:
                    self.on_loop.append(names)
            return use(*args, **options)

        return noted
