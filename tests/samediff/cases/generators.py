"""Ops that make arrays from a few numbers, or at random; and those that stand for an effect."""

import math

import numpy as np

from .table import X, case, ints

case("fill", [ints([2, 3])], np.full((2, 3), 1.5), t=[1.5])
case("fill", [ints([2, 3]), 1.5], np.full((2, 3), 1.5))
case("create", [ints([2, 3])], np.zeros((2, 3), np.int32), i=[99, 9], b=[1])
case("zeros_as zeroslike", [X], np.zeros((2, 3)), "rough")
case("ones_as oneslike TransformSame:2", [X], np.ones((2, 3)), "rough")
case("fill_as", [X], np.full((2, 3), 1.5), "rough", t=[1.5])
case("range", [], np.arange(1, 2.5, 0.4), t=[1, 2.5, 0.4])
case("range", [], np.arange(7, 0, -3), i=[7, 0, -3])
case("range", [ints(4)], ints(range(4)))
case("range", [ints(2), ints(9), ints(3)], ints([2, 5, 8]))
case("range", [1.0, 2.5, 0.4], np.arange(1, 2.5, 0.4), "rough")
case("lin_space", [1.0, 2.5, ints(4)], np.linspace(1, 2.5, 4))
case("lin_space", [], 1 + 2.5 * np.arange(3), t=[1, 2.5], i=[3], b=[0])
case("Random:4", [], np.linspace(1, 2.5, 4), t=[1, 2.5], length=4)
case("eye", [], np.eye(2, 3), i=[2, 3], t=[6])
case("eye", [], np.tile(np.eye(2, 3), (4, 1, 1)), i=[-99, 2, 3, 4])
case("eye", [ints(3)], np.eye(3))
case("tri", [], np.tri(3, 4, 1), i=[3, 4, 1])
case("min_max_datatype", [], np.int32(-(2**31)), i=[9, 0])
case("min_max_datatype", [], np.finfo(np.float64).max, i=[6, 1])

case("noop", [], False)
case("Assert", [True], True)
case("check_numerics", [X], X)

# Of these, the results give only a type and a shape.
SHAPE = [100, 200]
DRAWN, TWOS = np.zeros(SHAPE), np.full(SHAPE, 2.0)
# The variance of a normal distribution that is cut off at two standard deviations.
CUT = 1 - 4 * math.exp(-2) / math.sqrt(2 * math.pi) / math.erf(math.sqrt(2))
for custom, legacy, arguments, mean, variance in [
    ("randomuniform", "Random:0", [1, 4], 2.5, 0.75),
    ("random_normal", "Random:6", [1, 2], 1, 4),
    ("random_bernoulli", "Random:7", [0.3], 0.3, 0.21),
    ("", "Random:8 Random:9", [10, 0.3], 3, 2.1),
    ("", "Random:10", [1, 0.25], math.exp(1 + 1 / 32), math.expm1(1 / 16) * math.exp(2 + 1 / 16)),
    ("", "Random:11", [1, 2], 1, 4 * CUT),
    ("random_exponential", "Random:13 Random:14", [2], 0.5, 0.25),
]:
    case(custom, [ints(SHAPE)], DRAWN, t=arguments, moments=[mean, variance])
    case(legacy, [], DRAWN, t=arguments, shape=SHAPE, moments=[mean, variance])
case("dropout Random:1", [TWOS], DRAWN, t=[0.8], moments=[1.6, 0.64])
case("dropout", [TWOS], DRAWN, t=[0.8], b=[1], moments=[0.4, 0.64])
case("Random:2", [TWOS], DRAWN, p=0.8, moments=[2, 1])
case("Random:3", [TWOS, TWOS + 1], DRAWN, t=[0.3], moments=[2.3, 0.21])
case("Random:12", [TWOS], DRAWN, t=[0.8, 3, 1, -1], moments=[5.2, 81 * 0.16])
case("random_crop", [np.full((5, 4), 2.0), ints([3, 2])], np.full((3, 2), 2.0))
