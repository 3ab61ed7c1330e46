"""Decoding constrained to the taxonomy: Z times a verb and a noun, and a full stop."""

import json
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field

from egocast.anticipation.wording import Wording


@dataclass
class _Node:
    """A place within some words, with the tokens that can follow it."""

    children: dict[int, "_Node"] = field(default_factory=dict)
    ends_word: bool = False


class TokenGrammar:
    """The grammar over a model's tokens. Each word is spelt one way, as it is in training."""

    def __init__(self, wording: Wording, length: int, tokenize: Callable[[str], list[int]]) -> None:
        self.length = length
        verbs, nouns = (
            [tokenize(f" {word}") for word in words] for words in (wording.verbs, wording.nouns)
        )
        self.verbs, self.nouns = _trie(verbs), _trie(nouns)
        self.comma, self.full_stop = tokenize(",")[-1], tokenize(".")[-1]
        self.tokens = {self.comma, self.full_stop}.union(*verbs, *nouns)
        self.most_tokens = length * (max(map(len, verbs)) + max(map(len, nouns)) + 1)

    def walk(self) -> Generator[list[int], int, None]:
        """Yield the tokens that are allowed next, and be sent the one that was chosen."""
        for number in range(1, self.length + 1):
            token = yield from _word(self.verbs, self.nouns.children)
            mark = self.comma if number < self.length else self.full_stop
            yield from _word(self.nouns.children[token], [mark])


def _word(node: _Node, followers: Iterable[int]) -> Generator[list[int], int, int]:
    """Walk to the end of a word, and return the one of `followers` that comes after it."""
    while True:
        token = yield [*node.children, *(followers if node.ends_word else ())]
        if token not in node.children:
            return token
        node = node.children[token]


def _trie(words: Iterable[list[int]]) -> _Node:
    root = _Node()
    for word in words:
        node = root
        for token in word:
            node = node.children.setdefault(token, _Node())
        node.ends_word = True
    return root


def gbnf_grammar(wording: Wording, length: int) -> str:
    """Return the same grammar in the notation that llama.cpp and vLLM read."""
    verbs, nouns = (
        " | ".join(json.dumps(word, ensure_ascii=False) for word in words)
        for words in (wording.verbs, wording.nouns)
    )
    actions = ' "," '.join(["action"] * length)
    rules = {"root": f'{actions} "."', "action": '" " verb " " noun', "verb": verbs, "noun": nouns}
    return "".join(f"{name} ::= {rule}\n" for name, rule in rules.items())
