"""The OpenAPI description of the JSON routes. A test holds the server's answers to it."""

from typing import Any, TypeAlias

from .._verdicts import Action, Severity
from .._version import VERSION
from .index import Filter

Json: TypeAlias = dict[str, Any]

_ANY: Json = {}
_TEXT, _COUNT, _NUMBER, _FLAG = ({"type": name} for name in ("string", "integer", "number", "boolean"))


def describe() -> Json:
    session, status = _parameter("session", "path", _TEXT), _answer("The session as it stands", "Status")
    unknown, filters = _problem("It is unknown or has expired"), [_parameter(n, "query", _TEXT) for n in Filter._fields]
    paging = [_parameter(name, "query", _COUNT | {"minimum": 1}) for name in ("limit", "before")]
    verdicts = {"200": _answer("The run may go on", "Verdict"), "422": _problem("The run is stopped")}
    operations = [
        ("/v1/check", "post", "check", [], _body("Check", required=True) | {"responses": verdicts}),
        ("/api/sessions/{session}", "get", "status", [session], {"responses": {"200": status}}),
        ("/api/sessions/{session}/stop", "post", "stop", [session], _body("Stop") | {"responses": {"200": status}}),
        ("/api/sessions/{session}/resume", "post", "resume", [session], {"responses": {"200": status, "404": unknown}}),
        (
            "/api/incidents",
            "get",
            "incidents",
            filters + paging,
            {"responses": {"200": _answer("Newest first", "Page")}},
        ),
        (
            "/api/incidents/{id}",
            "get",
            "incident",
            [_parameter("id", "path", _TEXT)],
            {"responses": {"200": _answer("The incident", "Incident"), "404": unknown}},
        ),
    ]
    paths = {}
    for path, method, name, parameters, rest in operations:
        rest["responses"]["default"] = _problem("Malformed (400), refused (401, 403, 413), or the store is out (503)")
        paths[path] = {method: {"operationId": name, "parameters": parameters, **rest}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "AgentTrafficCop", "version": VERSION},
        "paths": paths,
        "security": [{}, {"token": []}],
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": _requests() | _replies(),
        },
    }


def _requests() -> Json:
    agent = _or_null(_TEXT)
    tokens = {f"{kind}_tokens": _or_null(_COUNT) for kind in ("input", "cached", "cache_write", "output")}
    steps = {
        "handoff": ({"payload": _ANY}, {"agent": agent}),
        "message": ({"text": _TEXT}, {"agent": agent}),
        "tool_call": ({"name": _TEXT, "result": _ANY}, {"args": _ANY, "failed": _or_null(_FLAG), "agent": agent}),
        "batch": ({"steps": _list("Step")}, {}),
        "user_turn": ({"text": _TEXT}, {}),
        "usage": ({}, {"model": agent, "provider": agent, **tokens, "cost_usd": _or_null(_NUMBER), "agent": agent}),
    }
    check = _object({"session": _TEXT}, {"payload": _ANY, "agent": agent, "step": _ref("Step"), "labels": _map(_TEXT)})
    return {
        "Check": check | {"oneOf": [{"required": ["payload"]}, {"required": ["step"]}]},
        "Step": {"oneOf": [_object({"type": {"const": kind}} | must, may) for kind, (must, may) in steps.items()]},
        "Stop": _object({}, {"reason": _TEXT}),
    }


def _replies() -> Json:
    name, money, labels = _or_null(_TEXT), _or_null(_NUMBER), _map(_TEXT)
    spending = {"model_calls": _COUNT, "tokens": _COUNT, "cost_usd": money, "unpriced_calls": _COUNT}
    grades = {"action": {"enum": list(Action)}, "severity": {"enum": list(Severity)}, "confidence": _NUMBER}
    finding = {"pattern": name, "reason": _TEXT, "evidence": _list("StepRecord"), "hint": name, "recovery": name}
    shares = {"by_agent": _map(_ref("Spending")), "by_model": _map(_ref("Spending"))}
    state = {"steps": _COUNT, "recent": _list("StepRecord"), "verdict": _or_null(_ref("Verdict")), "updated": name}
    stop = {"id": _TEXT, "time": _TEXT, "shadow": _FLAG, "verdict": _ref("Verdict"), "saving": _or_null(_ref("Saving"))}
    saving = dict.fromkeys(("usd", "loop_cost_usd", "step_cost_usd"), _NUMBER) | {"steps": _COUNT, "cap": _TEXT}
    return {
        "Verdict": _object(grades | finding | {"saved_usd": money, "session": _TEXT}),
        "StepRecord": _object({"kind": _TEXT, "digest": _TEXT, "agent": name, "tool": name, "excerpt": _TEXT}),
        "Spending": _object(spending),
        "Status": _object({"session": _TEXT, "labels": labels} | spending | shares | state),
        "Saving": _object(saving),
        "Incident": _object({"session": _TEXT, "labels": labels, "cost_usd": money} | stop),
        "Page": _object({"incidents": _list("Incident"), "next": _or_null(_COUNT)}),
        "Problem": _object(
            {"type": _TEXT, "title": _TEXT, "status": _COUNT, "detail": _TEXT}, {"verdict": _ref("Verdict")}
        ),
    }


def _object(required: Json, optional: Json | None = None) -> Json:
    return {"type": "object", "required": list(required), "properties": required | (optional or {})}


def _ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _list(name: str) -> Json:
    return {"type": "array", "items": _ref(name)}


def _map(values: Json) -> Json:
    return {"type": "object", "additionalProperties": values}


def _or_null(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "null"}]}


def _parameter(name: str, place: str, schema: Json) -> Json:
    return {"name": name, "in": place, "required": place == "path", "schema": schema}


def _body(name: str, *, required: bool = False) -> Json:
    return {"requestBody": {"required": required, "content": {"application/json": {"schema": _ref(name)}}}}


def _answer(about: str, name: str, media_type: str = "application/json") -> Json:
    return {"description": about, "content": {media_type: {"schema": _ref(name)}}}


def _problem(about: str) -> Json:
    return _answer(about, "Problem", "application/problem+json")
