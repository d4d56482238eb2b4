"""Finds the kinds of element, so that adding one changes no other file."""

import inspect
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from streams.engine.element import Element, Role

SECTIONS = {"sources": Role.SOURCE, "processes": Role.PROCESS, "targets": Role.TARGET}


@cache
def kinds(section: str) -> dict[str, type[Element]]:
    """The element classes of a section of a definition, by kind. A kind is the name of its module."""
    package = import_module(f"streams.engine.{section}")
    found = {}
    for entry in iter_modules(package.__path__):
        module = import_module(f"{package.__name__}.{entry.name}")
        for _, member in inspect.getmembers(module, inspect.isclass):
            if issubclass(member, Element) and member.__module__ == module.__name__:
                found[entry.name] = member
    return found
