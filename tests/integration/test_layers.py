"""Imports follow the layer table in CONTRIBUTING.md, and use no other package's private names."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT_DIRECTORY = Path(__file__).parents[2]
LAYER_ROWS = re.findall(
    r"^\| (`.*?) \|", (ROOT_DIRECTORY / "CONTRIBUTING.md").read_text("utf-8"), re.MULTILINE
)
LAYER_DEPTHS = {
    name: depth for depth, row in enumerate(LAYER_ROWS) for name in re.findall(r"`(\w+)`", row)
}
SOURCE_FILES = sorted(
    path.relative_to(ROOT_DIRECTORY)
    for path in (ROOT_DIRECTORY / "sklearn_vibgan").rglob("*.py")
    if not path.relative_to(ROOT_DIRECTORY).parts[1].startswith("__")
)


def iterate_imported_names(path):
    """Yield the dotted name of everything that a file imports, split at the dots."""
    for node in ast.walk(ast.parse((ROOT_DIRECTORY / path).read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), ".".join(path.parts[:-1]))
            yield from ([*module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("path", SOURCE_FILES, ids=str)
def test_module_imports_only_public_names_of_lower_layers(path):
    layer = path.with_suffix("").parts[1]
    for name in iterate_imported_names(path):
        if name[:2] not in (["sklearn_vibgan", layer], ["sklearn_vibgan", "_version"]):
            assert not any(part.startswith("_") for part in name), name
            if name[0] == "sklearn_vibgan":
                assert LAYER_DEPTHS[name[1]] > LAYER_DEPTHS[layer], name
