"""How a setting names a class from outside the package: `module:Class`, or with `(key=value)`."""

import ast
import re
from typing import Any, NamedTuple, get_args

from pydantic import AfterValidator

CLASS_NAME = re.compile(r"(\w+(?:\.\w+)*):(\w+)(\(.*\))?", re.DOTALL)


def is_class_name(name: str) -> bool:
    return CLASS_NAME.fullmatch(name) is not None


class ClassName(NamedTuple):
    module: str
    attribute: str
    options: dict[str, Any]

    @classmethod
    def parse(cls, name: str) -> "ClassName":
        module, _, call = name.partition(":")
        attribute, has_options, _ = call.partition("(")
        return cls(module, attribute, _options(call) if has_options else {})


def _options(call: str) -> dict[str, Any]:
    try:
        match ast.parse(call, mode="eval").body:
            case ast.Call(ast.Name(), [], keywords) if all(each.arg for each in keywords):
                return {str(each.arg): ast.literal_eval(each.value) for each in keywords}
    except (SyntaxError, ValueError, TypeError):
        pass
    raise ValueError("give a class plain values by name, as in module:Class(order=2, mode='fast')")


def or_class_name(kinds: Any = str) -> AfterValidator:
    """Accept a class name, beside the `kinds` of a Literal or else any other text."""

    def check(name: str) -> str:
        if is_class_name(name):
            ClassName.parse(name)
        elif (known := get_args(kinds)) and name not in known:
            raise ValueError(f"it should be {', '.join(map(repr, known))} or a module:Class")
        return name

    return AfterValidator(check)
