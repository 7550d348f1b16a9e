"""A digest of the source that a module's kernels can reach, under which their machine code is cached."""

import ast
import functools
import hashlib
from collections.abc import Iterator
from pathlib import Path


@functools.cache
def source_digest(module: Path) -> str:
    """Of a module and all of ours or of its own package that it imports, directly or not."""
    paths = [module]
    for path in paths:
        paths += [imported for imported in _imports(path) if imported not in paths]
    return hashlib.sha256(b"".join(map(_source, paths))).hexdigest()[:10]


@functools.cache
def _source(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


@functools.cache
def _imports(module: Path) -> list[Path]:
    """The files whose names a module's imports make global, which are all that a kernel can see."""
    statements = (node for node in ast.parse(_source(module)).body if not isinstance(node, ast.FunctionDef))
    places = (place for outer in statements for node in ast.walk(outer) for place in _places(module, node))
    files = (file for place in places for file in (place.with_suffix(".py"), place / "__init__.py"))
    return [file for file in dict.fromkeys(files) if file.is_file()]


def _places(module: Path, node: ast.AST) -> Iterator[Path]:
    """Where the modules or packages that one statement may import would lie."""
    if isinstance(node, ast.Import):
        for alias in node.names:  # `import a.b` also gives all that `a` exports.
            parts = alias.name.split(".")
            for folder in _folders_holding(module, parts[0]):
                yield from (folder.joinpath(*parts[: count + 1]) for count in range(len(parts)))
    elif isinstance(node, ast.ImportFrom):
        parts = node.module.split(".") if node.module else []
        for folder in [module.parents[node.level - 1]] if node.level else _folders_holding(module, parts[0]):
            source = folder.joinpath(*parts)
            yield source
            if source.is_dir():
                yield from (source / alias.name for alias in node.names)


def _folders_holding(module: Path, package: str) -> list[Path]:
    """Where an absolute import is followed. Other libraries are not: their code is not edited in place."""
    return [top.parent for top in (_top_package(module), _top_package(Path(__file__))) if top.name == package]


@functools.cache
def _top_package(module: Path) -> Path:
    while (module.parent / "__init__.py").is_file():
        module = module.parent
    return module
