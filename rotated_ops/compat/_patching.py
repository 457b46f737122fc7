"""Swaps our ops into a package that the user has imported."""

import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from types import ModuleType
from typing import Any


def swap_into(package: str, replacements: Iterable[Callable[..., Any]]) -> ExitStack:
    """Replaces the functions and layers of these names. Closing the result puts the package's own back."""
    if package not in sys.modules:
        raise RuntimeError(f"{package} is not imported yet: call patch() after the imports")
    undo = ExitStack()

    def replace(owner: Any, name: str, value: Any) -> None:
        undo.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)

    # Some ops are only in submodules, and older releases lack some.
    own_modules = [module for name, module in list(sys.modules.items()) if f"{name}.".startswith(f"{package}.")]
    functions = {}
    for ours in replacements:
        found = (getattr(module, ours.__name__, None) for module in own_modules)
        for theirs in filter(callable, found):
            if isinstance(ours, type):
                # The class stays, for the sake of registries, subclasses and models that are built already.
                replace(theirs, "forward", vars(ours)["forward"])
            else:
                functions[id(theirs)] = ours

    # `from package import name` has left references in any number of modules.
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType):
            # vars() would wake lazy modules.
            for name, value in list(object.__getattribute__(module, "__dict__").items()):
                if id(value) in functions:
                    replace(module, name, functions[id(value)])
    return undo
