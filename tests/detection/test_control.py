import pytest

from agenttrafficcop import Batch, ConfigError, Guard, Handoff, Limits, Message, Policy, Rule, ToolCall, Verdict
from support.loops import LOOPS, POLICY_TEXT
from support.runs import judge, rounds

CALL = ToolCall("tick", {}, "tock", agent="clock")
ERRORS = LOOPS["one exception"][0]


@pytest.mark.parametrize("mode", ["balanced", "strict"])
@pytest.mark.parametrize("rules", [{"tools": {"tick": Rule(exempt=True)}}, {"agents": {"clock": Rule(exempt=True)}}])
def test_an_exempt_step_and_what_recurs_around_it_are_left_alone(mode, rules):
    for steps in ([CALL] * 200, [CALL, Message("Waiting.")] * 50, [Batch([CALL, ToolCall("other", {}, "")])] * 9):
        assert {each.action for each in judge(steps, mode=mode, **rules).verdicts} == {"continue"}
    assert judge([CALL, *[Message("Stuck.")] * 9], mode=mode, **rules).stopped_at == 4


def test_limits_count_exempt_steps():
    guard = Guard(policy=Policy(tools={"tick": Rule(exempt=True)}), limits=Limits(steps=9))
    assert judge([CALL] * 20, guard).stopped_at == 9


@pytest.mark.parametrize("repeats", [2, 5, 12, 40])
@pytest.mark.parametrize("step", [CALL, Handoff("x", agent="clock"), Message("x", agent="clock")])
def test_a_rule_sets_the_number_of_repeats(step, repeats):
    assert judge([step] * 50, agents={"clock": Rule(repeats=repeats)}).stopped_at == repeats


def test_a_tools_rule_is_laid_over_its_agents():
    agents = {"clock": Rule(repeats=9, ignore_args=["a"])}
    steps = rounds(lambda n: ToolCall("tick", {"a": n, "b": n}, "tock", agent="clock"))
    assert judge(steps, agents=agents).stopped_at is None
    assert judge(steps, agents=agents, tools={"tick": Rule(ignore_args=["b"])}).stopped_at == 9
    assert judge(steps, agents=agents, tools={"tick": Rule(ignore_args=["b"], repeats=4)}).stopped_at == 4
    assert steps[0].args == {"a": 0, "b": 0}


def test_keys_of_a_handoff_can_be_ignored():
    steps = rounds(lambda n: Handoff({"produced": {"text": "x", "seed": n}}, agent="w"))
    assert judge(steps, agents={"w": Rule(ignore_args=["seed"])}).stopped_at == 3


def test_a_tool_has_its_own_patience_with_polling():
    steps = [ToolCall("job", {}, "pending")] * 20
    assert judge(steps, tools={"job": Rule(max_polls=7)}).stopped_at == 8


def test_sensitivity_scales_the_evidence_and_a_hint_still_comes_first():
    assert [judge(ERRORS, sensitivity=each).stopped_at for each in (0.5, 1, 2, 100)] == [17, 9, 5, 3]
    assert judge(ERRORS, tools={"get": Rule(sensitivity=0.5)}).stopped_at == 17


def test_a_cycle_longer_than_the_window_is_not_seen():
    assert judge(LOOPS["a cycle of 12 calls"][0], window=10).stop is None


@pytest.mark.parametrize(("gap", "expected"), [(0.1, (5, 17)), (2, (3, 9))])
def test_adaptive_is_more_patient_under_rapid_calls(wait, gap, expected):
    def paced(steps):
        for step in steps:
            wait(gap)
            yield step

    assert tuple(judge(paced(steps), adaptive=True).stopped_at for steps in ([CALL] * 9, ERRORS)) == expected


@pytest.mark.parametrize("measure", ["jaccard", "cosine", "levenshtein", "combined"])
def test_each_measure_has_a_threshold(measure):
    steps = [ToolCall("search", {"q": f"shop refund policy {word}"}, "No results.") for word in POLICY_TEXT.split()[2:]]
    assert judge(steps, similarity=measure).stop.pattern == "similar"
    assert judge(steps[:7], similarity=measure, similarity_threshold=0.95).stop is None
    assert judge(steps[:7], similarity=measure, tools={"search": Rule(similarity_threshold=0.95)}).stop is None


def test_only_levenshtein_minds_the_order_of_words():
    orders = ["red big owl nest", "nest owl big red", "owl red nest big", "big nest red owl"]
    steps = [ToolCall("search", {"q": query}, "No results.") for query in orders]
    assert [judge(steps, similarity=each).stopped_at for each in ("jaccard", "cosine", "levenshtein")] == [4, 4, None]


def test_a_custom_detector_hints_and_stops():
    def too_many_refunds(window):
        count = sum(step.tool == "refund" for step in window)
        return Verdict(action="hint" if count < 3 else "stop", reason=f"{count} refunds") if count > 1 else None

    guard = Guard(policy=Policy(detectors=[too_many_refunds]))
    run = judge(rounds(lambda n: ToolCall("refund", {"order": n}, "ok")), guard)
    assert "2 refunds" in run.hints[0].hint
    assert (run.stopped_at, run.stop.pattern, run.stop.severity) == (3, "custom", "high")
    assert guard.incidents()[0].verdict == guard.observe("latched") == run.stop


@pytest.mark.faults
@pytest.mark.parametrize(
    "detector", [lambda window: 1 / 0, lambda window: "stop", lambda window: Verdict(action="kill")]
)
def test_a_broken_detector_leaves_the_others_working(detector, faults):
    assert judge([CALL] * 9, detectors=[detector]).stopped_at == 3
    assert len(faults) == 1


@pytest.mark.parametrize(
    ("build", "setting"),
    [
        (lambda: Policy(sensitivity=0), "Policy.sensitivity"),
        (lambda: Policy(max_polls=None), "Policy.max_polls"),
        (lambda: Policy(similarity="dice"), "Policy.similarity"),
        (lambda: Policy(similarity_threshold=85), "Policy.similarity_threshold"),
        (lambda: Policy(tools={"a": {"exempt": True}}), r"Policy.tools\['a'\]"),
        (lambda: Policy(agents=["a"]), "Policy.agents"),
        (lambda: Policy(tools={"a": Rule(repeats=41)}), "Policy.window"),
        (lambda: Policy(detectors=[None]), r"Policy.detectors\[0\]"),
        (lambda: Rule(repeats=1), "Rule.repeats"),
        (lambda: Rule(ignore_args="seed"), "Rule.ignore_args"),
        (lambda: Guard().on_recovery("pray"), "recovery"),
    ],
)
def test_a_bad_setting_is_named(build, setting):
    with pytest.raises(ConfigError, match=f"^{setting} "):
        build()
