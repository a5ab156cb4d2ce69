"""Declaring options, and those that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import typer

Command = Callable[..., Any]


def option(metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, **more)


def option_group(name: str, build: Command) -> Callable[[Command], Command]:
    """Give a command the options of `build`. Its own parameter `name` gets what `build` returns."""
    shared = inspect.signature(build).parameters

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**values: Any) -> Any:
            group = build(**{key: values.pop(key) for key in shared})
            return command(**values, **{name: group})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
        return wrapper

    return decorate
