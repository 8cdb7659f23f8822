"""Small immutable descriptors of what the data are."""

from invdim.spaces.base import Space, check_space
from invdim.spaces.clouds import PointClouds
from invdim.spaces.equivariant import Equivariant
from invdim.spaces.group import GroupAction
from invdim.spaces.relabelled import Graphs, Hypergraphs, Sets

__all__ = [
    "Equivariant",
    "Graphs",
    "GroupAction",
    "Hypergraphs",
    "PointClouds",
    "Sets",
    "Space",
    "check_space",
]
