"""Count, list and fit the permutation-invariant polynomial features of sets and graphs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "1.0.0"

if TYPE_CHECKING:
    from invdim.errors import InvdimError as InvdimError
    from invdim.errors import InvdimWarning as InvdimWarning
    from invdim.errors import LimitError as LimitError
    from invdim.queries import ambient_dimension as ambient_dimension
    from invdim.queries import dimension as dimension
    from invdim.queries import dimensions as dimensions
    from invdim.queries import stable_size as stable_size
    from invdim.report.table import Table as Table
    from invdim.spaces import Graphs as Graphs
    from invdim.spaces import Sets as Sets
    from invdim.tabulation import table as table

# Names load on first use, so that printing a table never waits for scikit-learn.
_PUBLIC = {
    "errors": ["InvdimError", "InvdimWarning", "LimitError"],
    "spaces": ["Graphs", "Sets"],
    "queries": ["ambient_dimension", "dimension", "dimensions", "stable_size"],
    "report.table": ["Table"],
    "tabulation": ["table"],
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_HOMES)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:  # type checkers should report unknown names

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'invdim' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"invdim.{_HOMES[name]}"), name)
        return value
