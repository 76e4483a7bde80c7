"""Loops that no exact window sees. Each is its steps, its pattern, and the most steps that it may take to stop."""

from itertools import cycle, islice

from agenttrafficcop import Batch, Handoff, Message, ToolCall
from support.runs import FRUIT, clock, fresh, rounds

POLICY_TEXT = "Returns are accepted within thirty days when the goods are unused and in their original packaging."
QUERIES = [
    "refund policy",
    "policy for a refund",
    "refund policy details",
    "refund rules policy",
    "store refund policy",
]
QUERIES += ["full refund policy", "refund policy terms", "current refund policy", "refund policy text"]
THANKS = [
    "Thank you so much!",
    "You're welcome, it was a pleasure.",
    "Likewise, have a great day!",
    "You too, take care.",
]
THANKS += [
    "Thanks again, goodbye!",
    "Goodbye, and best of luck!",
    "Cheers, much appreciated.",
    "Happy to help any time!",
]
CHINESE = ["非常感谢你的帮助，祝你今天愉快。", "不客气，也非常感谢你，祝你愉快。", "非常感谢，祝你今天愉快。"]
CHINESE += [
    "不客气，祝你今天愉快，非常感谢你的帮助。",
    "也祝你今天愉快，非常感谢你。",
    "感谢你的帮助，不客气，祝你愉快。",
]
CHINESE += ["祝你愉快，非常感谢你的帮助。", "也非常感谢你的帮助，祝你今天愉快，不客气。", "今天非常感谢你，祝你愉快。"]


def chat(texts):
    return [Message(text, agent="ab"[n % 2]) for n, text in enumerate(islice(cycle(texts), 40))]


def edit_and_revert(n):
    edit = ToolCall("write", {"path": "app.cfg", "text": f"mode = {'ab'[n % 2]}"}, f"Saved (revision {n}).")
    return [edit, ToolCall("check", {}, f"Error: mode {'ab'[n % 2]} is not supported")]


def pass_on(n):
    to, by = ("sales", "support") if n % 2 else ("support", "sales")
    return ToolCall(f"transfer_to_{to}", {"reason": f"A matter of {FRUIT[n % 20]} for you"}, "Transferred.", agent=by)


LOOPS = {
    **{
        f"a cycle of {period} calls": (
            rounds(lambda n, period=period: ToolCall("read", {"path": FRUIT[n % period]}, f"Page {n % period}"), 60),
            "cycle",
            2 * period + 4,
        )
        for period in range(3, 13)
    },
    "a cycle of three agents": (rounds(lambda n: Message(FRUIT[n % 3], agent="abc"[n % 3])), "cycle", 13),
    "a cycle of twelve agents": (rounds(lambda n: Message(FRUIT[n % 12], agent=str(n % 12)), 60), "cycle", 30),
    "a cycle of handoffs": (rounds(lambda n: Handoff({"at": FRUIT[n % 4]})), "cycle", 12),
    "timestamps": (rounds(lambda n: ToolCall("ping", {}, f"{clock(n)} nothing to do (took {n}ms)")), "repeat", 6),
    "fresh ids": (rounds(lambda n: ToolCall("post", {"text": "Hi"}, {"ok": True, "id": fresh(n)})), "repeat", 6),
    "request ids in the arguments": (
        rounds(lambda n: ToolCall("post", {"text": "Hi", "request_id": fresh(n)}, "Posted.")),
        "repeat",
        6,
    ),
    "attempts in a message": (rounds(lambda n: Message(f"Attempt {n} of 99: reading the file.")), "repeat", 9),
    "attempts in state": (rounds(lambda n: {"draft": "Dear Sir", "attempt": n, "at": clock(n)}), "repeat", 6),
    "attempts in state beside a message": (
        rounds(lambda n: Batch([Message("Trying."), Handoff({"retry_count": n})])),
        "repeat",
        9,
    ),
    "attempts in a handoff of their own": (
        rounds(lambda n: [{"draft": "Dear Sir"}, {"review": "Too short"}, {"attempt": n}]),
        "cycle",
        13,
    ),
    "revisions in state": (rounds(lambda n: {"draft": "Dear Sir", "revision_number": n}), "repeat", 6),
    "a stage of the state, which is no wait": (
        rounds(lambda n: {"status": "reviewing", "at": clock(n)}),
        "repeat",
        6,
    ),
    "numbered receipts": (rounds(lambda n: ToolCall("send", {"text": "Hi all"}, {"message_id": n})), "repeat", 6),
    "an age": (rounds(lambda n: ToolCall("job", {}, f"It finished {n + 2} minutes ago.")), "repeat", 6),
    "tailing a log that has ended": (
        rounds(lambda n: ToolCall("sh", "sleep 30; tail log", f"{POLICY_TEXT}\nFinished. It is {clock(n)}")),
        "repeat",
        6,
    ),
    "one item that keeps failing a check": (
        rounds(lambda n: ToolCall("load", {"row": 7, "postcode": n}, "Error: the postcode is invalid")),
        "same_error",
        9,
    ),
    "a failure as key and value": (rounds(lambda n: ToolCall("get", {"id": n}, "ok=false")), "same_error", 9),
    "reworded calls whose scores move": (
        [ToolCall("search", {"q": each}, {"text": POLICY_TEXT, "score": n / 11}) for n, each in enumerate(QUERIES)],
        "similar",
        6,
    ),
    "one error for different calls": (
        rounds(lambda n: ToolCall("open", {"path": f"{FRUIT[n]}.txt"}, f"Error 2: no such file '{FRUIT[n]}.txt'"), 20),
        "same_error",
        9,
    ),
    "one error for different tools": (
        rounds(lambda n: ToolCall(FRUIT[n], {}, "Permission denied"), 20),
        "same_error",
        9,
    ),
    "one exception": (rounds(lambda n: ToolCall("get", {"id": n}, KeyError(n))), "same_error", 9),
    "a failure that only the flag shows": (rounds(lambda n: ToolCall("get", {"id": n}, "nope", True)), "same_error", 9),
    "an error in Chinese": (rounds(lambda n: ToolCall("get", {"id": n}, f"错误：第{n}号没有权限")), "same_error", 9),
    "reworded calls": ([ToolCall("search", {"q": query}, POLICY_TEXT) for query in QUERIES], "similar", 6),
    "reworded calls, echoed": (
        [ToolCall("kb", {"q": query}, f"Results for {query}: {POLICY_TEXT}") for query in QUERIES],
        "similar",
        6,
    ),
    "reworded calls that find nothing": ([ToolCall("search", {"q": query}, []) for query in QUERIES], "similar", 4),
    "a page number that is ignored": (
        rounds(lambda n: ToolCall("list", {"page": n}, " ".join(FRUIT) + POLICY_TEXT)),
        "similar",
        9,
    ),
    **{
        f"polling what has {state}": (
            rounds(
                lambda n, state=state: [
                    ToolCall("job", {}, {"status": state, "at": clock(n)}),
                    ToolCall("sleep", 5, ""),
                ]
            ),
            "cycle",
            9,
        )
        for state in ("finished", "failed")
    },
    "edit and revert": (rounds(edit_and_revert), "cycle", 12),
    "thanks": (chat(THANKS), "similar", 7),
    "thanks in Chinese": (chat(CHINESE), "similar", 13),
    "delegation": (rounds(pass_on), "similar", 11),
    "empty replies": (rounds(lambda n: Message(" ")), "stall", 9),
    "babble": (rounds(lambda n: Message(f"I will look at the {FRUIT[n]} once more. " * 30), 20), "babble", 2),
    "babble in Japanese": (rounds(lambda n: Message(f"{FRUIT[n]}をもう一度確認します。" * 40), 20), "babble", 2),
}
