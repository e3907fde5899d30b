"""Loads, runs, differentiates, checks and trains Cotangent's graphs, on NumPy's arrays."""

from cotangent._array import Array
from cotangent._graph import Graph, NarrowReport, Report, Type, WeightsReport, load
from cotangent._native import Error
from cotangent._trainer import Trainer

__all__ = [
    "Array",
    "Error",
    "Graph",
    "NarrowReport",
    "Report",
    "Trainer",
    "Type",
    "WeightsReport",
    "load",
]
