"""Lets a command take a dataclass whose fields are options, so that commands share them."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

Command = Callable[..., None]


def with_options(
    parameter: str, kind: type, options: Mapping[str, Any], **defaults: Any
) -> Callable[[Command], Command]:
    """Replace a command's `parameter` by `options`, each a field of `kind` with its annotation for Typer."""

    def decorate(command: Command) -> Command:
        known = {field.name: field.default for field in dataclasses.fields(kind)} | defaults
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation)
            for name, annotation in options.items()
        ]
        added = [
            item if known[item.name] is dataclasses.MISSING else item.replace(default=known[item.name])
            for item in added
        ]
        parameters = []
        for item in inspect.signature(command).parameters.values():
            parameters += added if item.name == parameter else [item.replace(kind=item.KEYWORD_ONLY)]

        @functools.wraps(command)
        def gathered(**given: Any) -> None:
            fields = defaults | {name: given.pop(name) for name in options}
            command(**given, **{parameter: kind(**fields)})

        gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gathered.__annotations__ = {item.name: item.annotation for item in parameters}
        return gathered

    return decorate
