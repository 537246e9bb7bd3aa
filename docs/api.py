"""Print the API page, from the public names and their docstrings."""

import inspect
from typing import Any

import hornbeam
import hornbeam.dask

HEADING = """# API

Every public name, with the first sentence of its docstring. `help()` gives the rest, with each
argument's shape and default. `make manual` generates this page.
"""


def describe(thing: Any) -> str:
    """Return the first sentence of a docstring."""
    text = " ".join((inspect.getdoc(thing) or "").partition("\n\n")[0].split())
    return text.replace("``", "`").partition(". ")[0].rstrip(".").replace("|", "\\|") + "."


def is_ours(thing: Any) -> bool:
    """Return whether hornbeam defines a class, a function or a property."""
    source = getattr(getattr(thing, "fget", thing), "__module__", None)
    return str(source).startswith("hornbeam") and not inspect.ismodule(thing)


def print_table(title: str, owner: Any, names: list[str]) -> None:
    """Print those of some attributes that are public and ours."""
    print(f"\n## `{title}`\n\n| Name | Does |\n| --- | --- |")
    for name in sorted(names, key=str.lower):
        thing = inspect.getattr_static(owner, name, None) or getattr(owner, name)
        if not name.startswith("_") and is_ours(thing):
            print(f"| `{name}` | {describe(thing)} |")


def defined_in(module: Any) -> list[str]:
    """Return the names that a module defines, and does not import."""
    members = vars(module).items()
    return [name for name, x in members if getattr(x, "__module__", "") == module.__name__]


print(HEADING, end="")
for package in (hornbeam, hornbeam.dask):
    print_table(package.__name__, package, package.__all__)
for module in (hornbeam.callback, hornbeam.interpret, hornbeam.collective):
    print_table(module.__name__, module, defined_in(module))
for kind in (hornbeam.DMatrix, hornbeam.Booster, hornbeam.XGBModel):
    print_table(kind.__name__, kind, dir(kind))
for kind in (hornbeam.XGBClassifier, hornbeam.Regressor):
    print_table(
        f"{kind.__name__}` beyond `XGBModel", kind, [*{*dir(kind)} - {*dir(hornbeam.XGBModel)}]
    )
