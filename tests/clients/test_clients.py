"""What only the Python clients do."""

import json
import threading

import openai
import pytest

from agenttrafficcop import ConfigError, Guard, LimitExceeded, Limits, LoopDetected, Policy
from agenttrafficcop.integrations import anthropic as anthropic_adapter
from agenttrafficcop.integrations import openai as openai_adapter
from support.provider import calls
from support.sdk_agents import Chat, Messages, client_for, settled

pytestmark = pytest.mark.parametrize("way", ["sync", "async"])
ADAPTERS = {"openai": openai_adapter, "anthropic": anthropic_adapter}
QUESTION = [{"role": "user", "content": "Hello?"}]


async def test_the_original_stays_unguarded_and_guarding_twice_counts_once(api, way, provider, guard):
    original, wrap = client_for(api, provider.origin, is_async=way == "async"), ADAPTERS[api.sdk].guarded_client
    twice = wrap(wrap(original, guard=guard), guard=guard, hints=False)
    agent = api(original).says("Find owls.")
    assert [await agent.step() for _ in range(5)] == [True] * 5
    with pytest.raises(LoopDetected), guard.session("s"):
        await api(twice).says("Find owls.").run()
    assert (guard.status("s").model_calls, "AgentTrafficCop" in json.dumps(provider.requests)) == (3, False)


async def test_a_decorated_tool_and_the_client_count_each_step_once(api, connect, provider, guard):
    @guard.tool
    def search(query):
        return "No results."

    with pytest.raises(LoopDetected), guard.session("s"):
        await api(connect(guard)).says("Find owls.").run(lambda name, args: search(**args))
    assert (guard.status("s").steps, len(guard.incidents()), len(provider.requests)) == (3, 1, 3)
    assert "AgentTrafficCop" in json.dumps(provider.requests[2])


async def test_watch_ignores_the_ids_and_times_of_a_response(api, way, provider, guard):
    ask = guard.watch(api(client_for(api, provider.origin, is_async=way == "async")).says("Find owls.").ask)
    provider.script = lambda request: calls(("read", {"id": len(provider.requests)}))
    for _ in range(4):
        await ask()
    provider.script = lambda request: calls(("search", {"query": "owls"}))
    with pytest.raises(LoopDetected):
        for _ in range(4):
            await ask()
    assert len(provider.requests) == 7


@pytest.mark.parametrize("api", [Chat])
async def test_a_stream_that_is_left_early_still_counts(connect, provider):
    client = connect(Guard(limits=Limits(model_calls=2, per="session")), "s")
    with pytest.raises(LimitExceeded):
        for _ in range(3):
            stream = await settled(client.chat.completions.create(model="gpt-4o", messages=QUESTION, stream=True))
            await settled(stream.close())
    assert len(provider.requests) == 2


@pytest.mark.parametrize("api", [Chat])
async def test_raw_responses_and_one_shot_iterators_work(connect, provider, guard):
    create = connect(guard).chat.completions.with_raw_response.create
    raw = await settled(create(model="gpt-4o", messages=iter(QUESTION)))
    assert (raw.parse().usage.total_tokens, guard.status().tokens) == (1100, 1100)
    assert provider.requests[0]["messages"] == QUESTION


@pytest.mark.parametrize("api", [Chat])
async def test_azure_works(way, provider, guard, api):
    kind = openai.AsyncAzureOpenAI if way == "async" else openai.AzureOpenAI
    client = kind(azure_endpoint=provider.origin, api_key="key", api_version="2024-10-21")
    with pytest.raises(LoopDetected):
        await api(openai_adapter.guarded_client(client, guard=guard)).says("Find owls.").run()
    assert guard.status().model_calls == 3


@pytest.mark.parametrize("api", [Messages])
async def test_a_hint_goes_before_a_prefill(api, connect, provider, guard):
    agent = api(connect(guard)).says("Find owls.")
    await agent.step()
    await agent.step()
    agent.history.append(prefill := {"role": "assistant", "content": "Next I"})
    await agent.ask()
    *_, results, last = provider.requests[-1]["messages"]
    assert ([block["type"] for block in results["content"]], last) == (["tool_result", "text"], prefill)


async def test_off_mode_lets_all_through(api, connect):
    agent = api(connect(guard := Guard(policy=Policy(mode="off")), "s")).says("Find owls.")
    assert ([await agent.step() for _ in range(5)], guard.status("s").updated) == ([True] * 5, None)


async def test_an_async_client_leaves_a_durable_store_to_other_threads(api, way, connect, tmp_path, monkeypatch):
    with Guard(store=f"sqlite:///{tmp_path}/cop.db") as guard:
        threads, apply = set(), guard._engine.store.apply
        monkeypatch.setattr(
            guard._engine.store, "apply", lambda *args: threads.add(threading.get_ident()) or apply(*args)
        )
        for how in ("create", "stream"):
            with pytest.raises(LoopDetected):
                await api(connect(guard, how), how).says("Find owls.").run()
    assert (threading.get_ident() in threads) == (way == "sync")


def test_the_wrong_client_is_named(way, guard):
    for adapter, other in ((openai_adapter, Messages), (anthropic_adapter, Chat)):
        with pytest.raises(ConfigError, match=f"not {other.kinds[way == 'async'].__name__}"):
            adapter.guarded_client(client_for(other, "http://127.0.0.1:1", is_async=way == "async"), guard=guard)
