"""Generation against a real llama.cpp server on loopback."""

import json
import shutil
import socket
import subprocess
import time

import gguf
import pytest
import requests
from safetensors.torch import load_file

import egocast
from egocast.anticipation.completion import Decoding, Request
from egocast.anticipation.generation import LocalCompleter
from egocast.anticipation.llm import LanguageModel
from egocast.anticipation.parsing import AnswerParser
from egocast.anticipation.server import ServerCompleter, find_served_model
from egocast.anticipation.specs import LocalLLM
from tests.anticipation.conftest import PROMPTER, ROUTINE, WINDOWS, WORDING
from tests.api.conftest import QUICK
from tests.makers import write_dataset

KEY = "test-key"


def write_gguf(folder, path):
    """Convert SmolLM2 to llama.cpp's format."""
    config = json.loads((folder / "config.json").read_text())
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())["model"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(tokenizer["vocab"], key=tokenizer["vocab"].get))
    writer.add_token_merges(
        [each if isinstance(each, str) else " ".join(each) for each in tokenizer["merges"]]
    )
    writer.add_eos_token_id(0)
    writer.add_add_bos_token(False)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head = config["hidden_size"] // config["num_attention_heads"]
    for name, weight in load_file(folder / "model.safetensors").items():
        if (
            "q_proj" in name or "k_proj" in name
        ):  # llama.cpp rotates neighbouring pairs, not halves.
            weight = weight.unflatten(0, (-1, 2, head // 2)).transpose(1, 2).flatten(0, 2)
        weight = weight.half() if weight.ndim == 2 else weight.float()
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(scope="module")
def url(smol, tmp_path_factory):
    if not shutil.which("llama-server"):
        pytest.skip("needs llama.cpp's llama-server on PATH")
    model = tmp_path_factory.mktemp("gguf") / "smol.gguf"
    write_gguf(smol.fetch(), model)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = (
        f"--host 127.0.0.1 --port {port} --ctx-size 256 --parallel 1 --threads 2 --api-key {KEY}"
    )
    line = ["llama-server", "--model", model, *options.split()]
    with (
        subprocess.Popen(line, stderr=subprocess.DEVNULL) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("EGOCAST_LLM_KEY", KEY)
        try:
            while not is_ready(port):
                assert server.poll() is None
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def is_ready(port):
    try:
        return requests.get(f"http://127.0.0.1:{port}/health", timeout=5).ok
    except requests.ConnectionError:
        return False


def completer(url, *, is_constrained, temperature=0):
    return ServerCompleter(
        find_served_model(url, "any"), Decoding(WORDING, 3, is_constrained, temperature)
    )


def test_the_server_gives_the_free_answer_that_this_process_gives(url, smol):
    request = Request(PROMPTER.prompts([WINDOWS[4]] * 2, WINDOWS[0].past), 0)
    (local,) = LocalCompleter(
        LanguageModel(LocalLLM(model=smol), "fp32"), Decoding(WORDING, 3, False, 0)
    )([request])
    (served,) = completer(url, is_constrained=False)([request])
    assert served.text == local.text.partition(".")[0] != ""


def test_the_server_keeps_to_the_taxonomy(url):
    answers = completer(url, is_constrained=True, temperature=2)(
        [Request(["Once upon a time"], seed) for seed in range(4)]
    )
    assert len({answer.text for answer in answers}) > 1
    for answer in answers:
        assert not AnswerParser(WORDING)(answer.text, last_observed=ROUTINE[0], length=3).repaired


def test_a_prompt_that_exceeds_the_servers_context_loses_exemplars(url):
    complete, prompts = (
        completer(url, is_constrained=True),
        PROMPTER.prompts([WINDOWS[4]] * 12, WINDOWS[0].past),
    )
    (answer,) = complete([Request(prompts, 0)])
    assert answer.shortened
    assert answer.text.endswith(".")
    with pytest.raises(egocast.EgocastError, match="exceed the context"):
        complete([Request(prompts[:1], 0)])


def test_a_job_forecasts_on_the_server_and_trains_nothing(url, tmp_path, monkeypatch):
    settings = QUICK | {
        "dataset.path": write_dataset(tmp_path),
        "past": "labels",
        "forecaster.kind": "palm",
        "forecaster.samples": 4,
        "llm.url": url,
    }
    result = egocast.run("forecast", settings, inline=True, quiet=True)
    assert "lora" not in {stage.name for stage in result.stages}
    assert result.metrics["forecast/repaired"] == 0
    monkeypatch.setenv("EGOCAST_LLM_KEY", "wrong")
    with pytest.raises(egocast.EgocastError, match=r"401.*EGOCAST_LLM_KEY"):
        egocast.run("forecast", settings | {"seed": 1}, inline=True, quiet=True)


def test_a_server_that_is_not_there_is_named():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(egocast.EgocastError, match=r"Cannot reach.*llm\.url"):
            find_served_model(f"http://127.0.0.1:{unheard.getsockname()[1]}", "any")
