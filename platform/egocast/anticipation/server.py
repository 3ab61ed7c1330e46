"""Generating answers on an OpenAI-compatible server, such as vLLM or llama.cpp."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import requests

from egocast.anticipation.completion import Completion, Decoding, Request
from egocast.anticipation.grammar import gbnf_grammar
from egocast.core.errors import EgocastError, UnavailableError
from egocast.core.settings import Settings
from egocast.storage.identity import identify

TIMEOUT_SECONDS = (10, 600)
REQUESTS_AT_ONCE = 16
TOKENS_PER_ACTION = 16


class ServedLLM(Settings):
    url: str
    name: str
    description: str
    """A hash of what the server says of the model, which stands in for its weights."""


def find_served_model(url: str, name: str) -> ServedLLM:
    """Return the server's model of this name, or its only one."""
    url = url.rstrip("/").removesuffix("/v1") + "/v1"
    listed = _reply(_call("GET", f"{url}/models"), "data")
    models = {model["id"]: model for model in listed}
    if len(models) == 1:
        (name,) = models
    if name not in models:
        raise EgocastError(
            f"llm.model is {name!r}, but {url} serves {', '.join(models)}; name one of them."
        )
    return ServedLLM(
        url=url, name=name, description=identify(*map(models[name].get, ("root", "meta")))
    )


class ServerCompleter:
    def __init__(self, server: ServedLLM, decoding: Decoding) -> None:
        self.url = f"{server.url}/completions"
        self.options: dict[str, Any] = {
            "model": server.name,
            "temperature": decoding.temperature,
            "max_tokens": TOKENS_PER_ACTION * decoding.length,
        }
        if decoding.is_constrained:
            grammar = gbnf_grammar(decoding.wording, decoding.length)
            # llama.cpp reads the first of these, and vLLM the second.
            self.options |= {"grammar": grammar, "structured_outputs": {"grammar": grammar}}
        else:
            self.options["stop"] = ["."]

    def __call__(self, requests: Sequence[Request]) -> list[Completion]:
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            return list(pool.map(self._complete, requests))

    def _complete(self, request: Request) -> Completion:
        """Only the server knows its context, so shorter prompts are tried until one fits."""
        for number, prompt in enumerate(request.prompts):
            response = _call(
                "POST", self.url, self.options | {"prompt": prompt, "seed": request.seed % 2**31}
            )
            if response.status_code == 400 and "context" in response.text.lower():
                continue
            choice, usage = _reply(response, "choices")[0], _reply(response, "usage")
            if (
                choice["finish_reason"] != "length"
                or usage["completion_tokens"] >= self.options["max_tokens"]
            ):
                return Completion(choice["text"], shortened=number > 0)
        raise EgocastError(
            "Even with no exemplar, a prompt and its answer exceed the context of "
            f"{self.url}; enlarge it."
        )


def _call(method: str, url: str, body: dict[str, Any] | None = None) -> requests.Response:
    key = os.environ.get("EGOCAST_LLM_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        return requests.request(method, url, json=body, headers=headers, timeout=TIMEOUT_SECONDS)
    except requests.RequestException as error:
        raise UnavailableError(
            f"Cannot reach {url} ({type(error).__name__}); check llm.url, and that the server runs."
        ) from error


def _reply(response: requests.Response, field: str) -> Any:
    try:
        response.raise_for_status()
        return response.json()[field]
    except (requests.RequestException, LookupError, TypeError) as error:
        hint = " Put its key in EGOCAST_LLM_KEY." if response.status_code in (401, 403) else ""
        raise EgocastError(
            f"{response.url} answered {response.status_code}: {response.text[:300]}{hint}"
        ) from error
