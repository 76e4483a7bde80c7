"""With the real all-MiniLM-L6-v2, which the first run downloads."""

import shutil

import pytest
from huggingface_hub import hf_hub_download

from agenttrafficcop import ConfigError, Guard, Policy, ToolCall
from support.runs import FRUIT, judge, rounds

QUESTIONS = ["cheap flights to Rome", "inexpensive airfare to Rome", "low-cost plane tickets to Rome"]
QUESTIONS += ["budget air travel to Rome", "affordable ways to fly to Rome"]
PARAPHRASES = [ToolCall("search", {"q": question}, "No results.") for question in QUESTIONS]


def test_embeddings_catch_a_paraphrase_that_shares_few_words():
    assert judge(PARAPHRASES).stop is None
    assert judge(PARAPHRASES, similarity="embeddings").stop.pattern == "similar"


@pytest.mark.parametrize(
    "make",
    [
        lambda n: ToolCall("search", {"q": f"owls, page {n}"}, f"Owl number {n}."),
        lambda n: ToolCall("search", {"q": f"invoice number {n} \ud800"}, "No results."),
        lambda n: ToolCall("note", {"text": f"Buy some {FRUIT[n]} " * 99}, "Saved."),
    ],
)
def test_similar_is_not_the_same_as_stuck(make):
    run = judge(rounds(make, 20), similarity="embeddings")
    assert (run.stop, run.hints) == (None, [])


def test_the_model_loads_from_a_folder(tmp_path):
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        shutil.copy(hf_hub_download(Policy().embedding_model, name), tmp_path)
    assert judge(PARAPHRASES, similarity="embeddings", embedding_model=tmp_path).stop.pattern == "similar"


def test_a_missing_model_is_an_error_when_the_guard_is_built(tmp_path):
    with pytest.raises(ConfigError, match=r"Policy\.embedding_model .* must hold tokenizer\.json"):
        Guard(policy=Policy(similarity="embeddings", embedding_model=tmp_path))
