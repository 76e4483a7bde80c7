"""After a stop, one last model call without tools turns what was found into a partial answer, marked as stopped."""

from dataclasses import dataclass

from agenttrafficcop import Guard, LoopDetected, ToolCall, Verdict

guard = Guard()

LIBRARY = {"barn owl hunting": "Barn owls hunt by ear.", "barn owl range": "They live on six continents."}


@dataclass
class Answer:
    text: str
    stopped: Verdict | None = None
    """Why the answer is partial, or None if the agent finished."""


def next_query(notes: list[str]) -> str | None:
    """Stands in for a model with a search tool. It never gives up on its third question."""
    questions = [*LIBRARY, "barn owl lifespan"]
    return questions[min(len(notes), 2)]


def summarise(notes: list[str]) -> str:
    """Stands in for a model without tools."""
    return " ".join(note for note in notes if note in LIBRARY.values())


def research() -> Answer:
    notes: list[str] = []
    try:
        with guard.session():
            while query := next_query(notes):
                notes.append(LIBRARY.get(query, "No results."))
                if hint := guard.check(ToolCall("search", {"query": query}, notes[-1])).hint:
                    notes.append(hint)
    except LoopDetected as stop:
        # The summary is made outside the stopped session, which would refuse another model call.
        return Answer(summarise(notes), stopped=stop.verdict)
    return Answer(summarise(notes))


answer = research()
print("Stopped:", answer.stopped is not None)
print("Why:    ", answer.stopped and answer.stopped.reason)
print("Answer: ", answer.text)
