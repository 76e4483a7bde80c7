import collections
import dataclasses
import datetime as dt
import decimal
import enum
import itertools
import os
import pathlib
import threading
import types
import uuid

import pydantic
import pytest

from agenttrafficcop import Guard, Handoff, Policy
from agenttrafficcop._fingerprint import canonical
from support.environment import run_python
from support.steps import actions


class Model(pydantic.BaseModel, extra="allow"):
    value: object


@dataclasses.dataclass
class Record:
    value: object


class Plain:
    def __init__(self, value):
        self.value = value

    def __repr__(self):
        return "<always the same>"


class Slotted:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value


class Colour(enum.Enum):
    RED = "red"


class Hostile:
    def __getattribute__(self, name):
        raise RuntimeError(name)

    def __repr__(self):
        raise RuntimeError("repr")


def distinct_values():
    return [
        *(None, True, False, 0, 1, 1.5, float("nan"), float("inf"), 2**70, -(2**70), 10**5000),
        *("", "1", "null", "é", "\ud800", "\ud801", "\\ud800", b"1", b"\xff", '<bytes>"1"'),
        *([], {}, set(), [1, 2], [2, 1], {1, 2}, {1, "a", None}, {1: "a"}, {"1": "a"}, {(1, 2): 3, None: 4}),
        *(dt.date(2026, 1, 2), "2026-01-02", dt.datetime(2026, 1, 2), dt.datetime(2026, 1, 2, tzinfo=dt.UTC)),
        *(dt.time(3), dt.timedelta(3), decimal.Decimal("1.5"), uuid.UUID(int=1), pathlib.Path("a"), Colour.RED),
        *(make(n) for make in (Record, Plain, Slotted, ValueError, KeyError) for n in (1, 2)),
        *(Model(value=1), Model(value=2), Model(value=1, more=1), types.SimpleNamespace(value=1), {"value": 1}),
        *(Model(value=pydantic.SecretStr(secret)) for secret in "ab"),
    ]


def test_different_values_serialise_differently_and_equal_ones_equally():
    first, second = ([canonical(value) for value in distinct_values()] for _ in range(2))
    assert first == second
    assert len(set(first)) == len(first)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"a": 1, "b": {"c": 2, "d": 3}}, {"b": {"d": 3, "c": 2}, "a": 1}),
        ({1: "a", "b": 2, (3,): 4}, {(3,): 4, "b": 2, 1: "a"}),
        ({"a": 1, "b": 2}, collections.OrderedDict(b=2, a=1)),
        ({8, 0}, frozenset([0, 8])),
        (b"a", bytearray(b"a")),
        (Model(value={"x": 1, "y": 2}), Model(value={"y": 2, "x": 1})),
    ],
)
def test_order_and_container_make_no_difference(one, other):
    assert canonical(one) == canonical(other)


def test_digests_are_the_same_in_every_process():
    code = """
import datetime
from agenttrafficcop import Guard
guard = Guard()
guard.check({"tags": {"a", "b", "c", 4}, 5: b"x", "day": datetime.date(2026, 1, 2)})
print(guard.status().recent[0].digest)
"""
    digests = {run_python(code, env=os.environ | {"PYTHONHASHSEED": seed}).strip() for seed in "123"}
    assert [len(digest) for digest in digests] == [64]


def circular():
    loop = []
    loop.append(loop)
    return loop


def nested(levels, width=1):
    value = []
    for _ in range(levels):
        value = [value] * width
    return value


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (circular, "circular"),
        (lambda: nested(100_000), "levels deep"),
        (lambda: nested(60, width=2), "more than 200,000 values"),
        (lambda: "x" * 50_000_000, "more than 8,000,000 characters"),
        (itertools.count, "count cannot be read"),
        (object, "object cannot be read"),
        (lambda: Plain(threading.Lock()), "lock cannot be read"),
        (lambda: lambda: None, "function cannot be read"),
        (Hostile, "raised RuntimeError"),
    ],
)
def test_what_cannot_be_read_passes_with_a_warning(make, cause):
    guard = Guard()
    for _ in range(4):
        verdict = guard.check(make())
        assert verdict.action == "warn"
        assert "not checked" in verdict.reason
        assert cause in verdict.reason


def test_an_unread_step_may_be_progress_so_it_breaks_a_repeat(guard):
    assert "stop" not in actions(guard, ["a", object(), "a", object(), "a"])


def test_a_payload_is_neither_consumed_nor_changed(guard):
    items, payload = iter([1, 2]), {"b": [1], "a": {2}}
    guard.check(Handoff(Model(value=items)))
    guard.check(payload)
    assert list(items) == [1, 2]
    assert list(payload.items()) == [("b", [1]), ("a", {2})]


def test_a_payload_changed_in_place_is_a_new_step(guard):
    state = {"done": []}
    for item in "abcde":
        state["done"].append(item)
        assert guard.check(state).action == "continue"


def test_text_is_never_taken_for_the_value_that_it_spells():
    class Text(str):
        pass

    guard = Guard(policy=Policy(mode="strict"))
    for payload in (1, "1", '"1"', "\n1", None, "null", "", "\ud83e\udd89", "🦉", Text("1")):
        guard.observe(payload)
    *others, subclass = [step.digest for step in guard.status().recent]
    assert (len(set(others)), subclass) == (9, others[1])


def test_a_member_of_an_enum_counts_as_its_value():
    class Stage(str, enum.Enum):  # noqa: UP042
        def __new__(cls, value):
            member = str.__new__(cls)  # as a string, every member is ""
            member._value_ = value
            return member

        DRAFT, REVIEW = "draft", "review"

    guard = Guard(policy=Policy(mode="strict"))
    for payload in (Stage.DRAFT, Stage.REVIEW, "review"):
        guard.check(payload)
    draft, review, plain = [step.digest for step in guard.status().recent]
    assert draft != review == plain
