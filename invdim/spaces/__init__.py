"""Small immutable descriptors of what the data are."""

from invdim.spaces.base import Space, check_space
from invdim.spaces.relabelled import Graphs, Sets

__all__ = ["Graphs", "Sets", "Space", "check_space"]
