"""Ops that measure arrays, rearrange them, join them and cut them up."""

import numpy as np

from .table import X, Y, case, ints, pattern

CUBE = pattern(2, 3, 4)

case("shape_of", [CUBE], np.array([2, 3, 4]))
case("shapes_of", [CUBE, X], (np.array([2, 3, 4]), np.array([2, 3])))
case("size", [CUBE], 24)
case("size_at", [CUBE], 4, i=[-1])
case("rank", [CUBE], np.int32(3))
case("broadcast_dynamic_shape", [ints([2, 1, 4]), ints([3, 1])], ints([2, 3, 4]))

case("reshape", [CUBE], CUBE.reshape(-1, 6), i=[-1, 6])
case("reshape", [X], X.reshape(3, 2), i=[-ord("c"), 3, 2])
case("reshape", [X], X.reshape(3, 2, order="F"), i=[-ord("f"), 3, 2])
case("reshape set_shape", [X, ints([3, -1])], X.reshape(3, 2))
case("reshapeas", [X, np.zeros((6, 1), np.int32)], X.reshape(6, 1))
case("flatten_2d", [CUBE], CUBE.reshape(6, 4), i=[2])
case("flatten", [X, Y], np.r_[X.ravel("F"), Y.ravel("F")], i=[ord("f")])
case("permute", [CUBE], CUBE.transpose(2, 0, 1), i=[2, 0, 1])
case("transpose", [CUBE], CUBE.T)
case("transpose", [CUBE, ints([1, 2, 0])], CUBE.transpose(1, 2, 0))
case("expand_dims", [X], X[:, None], i=[1])
case("expand_dims", [X, ints(-1)], X[..., None])
case("squeeze", [X[:, None, :, None]], X[..., None], i=[1])
case("squeeze", [X[:, None, :, None]], X)
case("broadcast_to", [X, ints([2, 2, 3])], np.stack([X, X]))
case("tile", [X], np.tile(X, (2, 1)), i=[2, 1])
case("tile", [X, ints([1, 2])], np.tile(X, (1, 2)))
case("repeat", [X], X.repeat(2, 1), i=[2, 1])
case("repeat", [X], X.repeat([1, 0, 2], 1), i=[1, 0, 2, 1])
case("repeat", [X, ints([2, 1])], X.repeat([2, 1], 0), i=[0])
case("meshgrid", [X[0], Y[:, 0]], tuple(np.meshgrid(X[0], Y[:, 0])), i=[1])
case("meshgrid", [X[0], Y[:, 0]], tuple(np.meshgrid(X[0], Y[:, 0], indexing="ij")), i=[0])

case("concat", [X, Y], np.hstack([X, Y]), i=[1])
case("concat", [X, Y, ints(0)], np.vstack([X, Y]), "known", b=[1])
case("concat", [ints([]), ints(4), ints([5, 6])], ints([4, 5, 6]), "known", i=[0])
case("stack", [X, Y], np.stack([X, Y], 1), i=[1])
case("parallel_stack", [X, Y], np.stack([X, Y]))
case("unstack", [X], tuple(X), i=[0, 2])
case("unstack", [X], tuple(X.T), i=[1, 3])
case("split", [CUBE], tuple(np.split(CUBE, 2, 2)), i=[2, 2])
case("split", [ints(1), X], tuple(np.split(X, 3, 1)), "known", i=[3])
case("split_v", [CUBE, ints([1, -1])], tuple(np.split(CUBE, [1], 2)), "known", i=[2])
case("split_v", [CUBE, ints([2, 1])], tuple(np.split(CUBE, [2], 1)), i=[1])
case("slice", [CUBE], CUBE[1:, :2, 1:3], i=[1, 0, 1, 1, 2, 2])
case("slice", [CUBE, ints([0, 1, 2]), ints([-1, 1, -1])], CUBE[:, 1:2, 2:])

# The masks are for starts, the ellipsis, stops, new axes and points.
BOUNDS = [0, 2, 1, 2, 0, 4, 1, -1, 2]
case("strided_slice stridedslice", [CUBE], CUBE[:2, 2:0:-1, 1:4:2], i=[0, 0, 0, 0, 0, *BOUNDS])
case("strided_slice", [CUBE], CUBE[:2, 2::-1, :4:2], i=[4, 0, 2, 0, 0, *BOUNDS])
BOUNDS = [ints([0, 0, -1]), ints([0, 0, 0]), ints([1, 1, 1])]
case("strided_slice", [CUBE, *BOUNDS], CUBE[..., None, -1], i=[0, 1, 0, 2, 4])
case("strided_slice", [CUBE, ints([1, 1]), ints([2, 3])], CUBE[1, 1:3], i=[0, 0, 0, 0, 1])
POINT, WHOLE, NEW = np.array([0, 1, 1, 1, 1]), np.array([2, 0, 1, 1]), np.array([3, 1, 10, 1])
INTERVAL = np.array([1, 2, 1, 0, 2, 2, 1])
case("create_view", [CUBE, WHOLE, POINT, NEW, INTERVAL], CUBE[:, 1, None, 0:3:2], "known")

case("reverse", [CUBE], CUBE[::-1, :, ::-1], i=[0, 2])
case("reverse_v2", [X, ints([1])], X[:, ::-1])
case("reverse_sequence", [X, ints([2, 3])], np.array([X[0, [1, 0, 2]], X[1, ::-1]]), i=[1, 0])
case("roll", [X], np.roll(X, 2), i=[2])
case("roll", [CUBE], np.roll(CUBE, (1, 1), (1, 2)), i=[1, 1, 2])
case("roll", [CUBE, ints([1, -1]), ints([0, 2])], np.roll(CUBE, (1, -1), (0, 2)), "known")
PADS = ints([[1, 0], [2, 1]])
case("pad", [X, PADS], np.pad(X, PADS, constant_values=9), i=[0], t=[9])
case("pad", [X, PADS, 9.0], np.pad(X, PADS, constant_values=9), i=[0])
for number, mode in enumerate(["reflect", "symmetric"]):
    case("pad", [X, PADS], np.pad(X, PADS, mode), i=[number + 1])
    case("mirror_pad", [X, PADS], np.pad(X, PADS, mode), i=[number])
