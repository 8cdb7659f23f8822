"""What every space has in common."""

from dataclasses import fields
from typing import Any, ClassVar, NamedTuple

from invdim._support.validation import check_flag, check_integer, shown
from invdim.errors import InvalidTypeError, InvalidValueError
from invdim.spaces.characters import ONE, ZERO, Character, Characters


class Rotations(NamedTuple):
    """The group O(dim), or without reflections SO(dim)."""

    dim: int
    reflections: bool

    def __str__(self) -> str:
        return f"{'O' if self.reflections else 'SO'}({self.dim})"


class Space:
    """A kind of data, with the group that relabels it. Subclasses are frozen dataclasses."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    _has_patterns: ClassVar[bool] = True
    """Whether a basis is indexed by graphs that fall into connected pieces."""
    _has_sizes: ClassVar[bool] = True
    _counted_things: ClassVar[str] = "Invariant polynomials"

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is bool:
                object.__setattr__(self, field.name, check_flag(field.name, value))
            elif field.type is int:
                minimum = field.metadata.get("minimum", 0)
                object.__setattr__(self, field.name, check_integer(field.name, value, minimum))

    def _characters(self) -> Characters:
        """How relabelling the nodes permutes the coordinates."""
        raise NotImplementedError

    def _edge_slots(self) -> Character:
        """The character of the places for one edge attribute."""
        return ZERO

    def _rotations(self) -> Rotations | None:
        """The group that acts on the coordinates of every point at once, if there is one."""
        return None

    def _key(self) -> str:
        """Text that two spaces share only if all their counts agree."""
        rotations = self._rotations()
        return str(self._characters()) + (f"; group {rotations}" if rotations else "")

    def _words(self) -> str:
        """The space and its conventions, for headers."""
        raise NotImplementedError

    def _falls_into_pieces(self) -> bool:
        if not self._has_patterns:
            return False
        characters = self._characters()
        return characters.output == ONE and characters == characters.on_nodes()

    def _has_features(self) -> bool:
        return any(self._characters()[:2])

    def _stable_size(self, degree: int) -> int:
        return self._characters().stable_size(degree)

    def _coordinates(self, size: int | None) -> tuple[int, int, int]:
        """The numbers of real coordinates, 0/1 coordinates and outputs at a size."""
        if size is None:
            raise InvalidTypeError("size must be an integer: all polynomials never stabilise.")
        real, binary, output = (part.coordinates(size) for part in self._characters())
        return real, binary, output

    def _check_size(self, size: Any) -> int | None:
        return None if size is None else check_integer("size", size)


def check_space(space: Any) -> Space:
    """Accept only an instance of a space."""
    if isinstance(space, Space):
        return space
    if isinstance(space, type) and issubclass(space, Space):
        raise InvalidTypeError(f"space must be an instance: write {space.__name__}().")
    raise InvalidTypeError(
        f"space must be a space such as Sets(2) or Graphs(), not {shown(space)}."
    )


def check_has_features(space: Space) -> Space:
    """Accept only a space with some polynomial of positive degree."""
    if not check_space(space)._has_features():
        raise InvalidValueError(
            f"{space} has no coordinates, and so no features. Give it an attribute."
        )
    return space


def counted(number: int, noun: str) -> str:
    """A number with its noun: no nodes, 1 node, 2 nodes."""
    return f"{shown(number) if number else 'no'} {noun}{'' if number == 1 else 's'}"
