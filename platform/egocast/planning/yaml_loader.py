"""YAML as settings need it: every value stays text, and no file grows without bound."""

from typing import Any

import yaml

MOST_DEPTH = 32
MOST_VALUES = 10_000
CHARACTERS_PER_VALUE = 100  # A long text counts as several.
MERGE = "<<"


class TextLoader(yaml.BaseLoader):
    """Leaves every value as text for its setting to read, so that `name: 007` stays 007."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.depth = 0
        self.extents: dict[yaml.Node, tuple[int, int]] = {}
        """How many values each node holds, and how deep, once its aliases are written out."""

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
        self.depth += 1
        node = super().compose_node(parent, index) if self.depth <= MOST_DEPTH else None
        self.depth -= 1
        values, depth = self._extent(node) if node else (0, 1)
        if self.depth + depth > MOST_DEPTH:
            raise _refusal(f"it nests deeper than the limit of {MOST_DEPTH}", mark)
        if values > MOST_VALUES:
            raise _refusal(f"it comes to more than the limit of {MOST_VALUES:,} values", mark)
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping, seen = super().construct_mapping(node, deep), set()
        for key, _ in node.value:
            if key.value in seen:
                raise _refusal(f"{key.value} is given twice", key.start_mark)
            seen.add(key.value)
        merged = mapping.pop(MERGE, [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise _refusal(f"{MERGE} takes a group of settings", node.start_mark)
            mapping = other | mapping
        return mapping

    def _extent(self, node: yaml.Node) -> tuple[int, int]:
        if node not in self.extents:
            children = node.value if isinstance(node, yaml.SequenceNode) else []
            if isinstance(node, yaml.MappingNode):
                children = [each for pair in node.value for each in pair]
            if node.end_mark is None:
                raise _refusal("an alias stands within what it names", node.start_mark)
            extents = [self.extents[child] for child in children]
            depth = max((depth for _, depth in extents), default=0)
            own = 1 + (0 if children else len(node.value) // CHARACTERS_PER_VALUE)
            self.extents[node] = own + sum(values for values, _ in extents), 1 + depth
        return self.extents[node]


def _refusal(problem: str, mark: Any) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
