"""Reading actions out of a language model's free text, by PALM's rules (appendix D.1)."""

from typing import NamedTuple

from egocast.anticipation.wording import Wording, parts
from egocast.core.actions import Action, Future


class Parsed(NamedTuple):
    future: Future
    repaired: bool


class AnswerParser:
    def __init__(self, wording: Wording) -> None:
        self.verbs = {word.casefold(): index for index, word in enumerate(wording.verbs)}
        self.nouns = {word.casefold(): index for index, word in enumerate(wording.nouns)}

    def __call__(self, answer: str, *, last_observed: Action, length: int) -> Parsed:
        """Return exactly `length` actions, whatever the answer is.

        The answer ends at its first full stop. Of several verbs or nouns in a phrase the longest
        is taken, a missing one is that of the action before, and the last action pads the end.
        """
        sentence = answer.casefold().strip().partition(".")[0].partition("\n")[0]
        phrases = [phrase for phrase in sentence.split(",") if phrase.strip()][:length]
        actions, repaired = [last_observed], len(phrases) < length
        for phrase in phrases:
            match phrase.split():
                case [verb, noun] if verb in self.verbs and noun in self.nouns:
                    actions.append(Action(self.verbs[verb], self.nouns[noun]))
                case _:
                    actions.append(self._repair(phrase, before=actions[-1]))
                    repaired = True
        actions += [actions[-1]] * (length - len(phrases))
        return Parsed(tuple(actions[1:]), repaired)

    def _repair(self, phrase: str, *, before: Action) -> Action:
        text = f"-{'-'.join(parts(phrase))}-"
        verb = _longest_within(text, self.verbs)
        # A word can be both, as in "water plant", but it cannot serve as both at once.
        noun = _longest_within(text.replace(f"-{verb}-", "--", 1), self.nouns)
        return Action(self.verbs.get(verb, before.verb_id), self.nouns.get(noun, before.noun_id))


def _longest_within(text: str, words: dict[str, int]) -> str:
    return max((word for word in words if f"-{word}-" in text), key=len, default="")
