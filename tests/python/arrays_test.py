import gc
import weakref

import cotangent as ct
import numpy as np
import pytest

TYPES = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "float32",
    "float64",
]


def test_numpy_writes_into_the_arrays_own_memory():
    array = ct.Array([[1, 2], [3, 4]]).astype("float32")
    x, y = array.numpy(), np.ones((2, 2))
    x *= y + 2
    assert x.ctypes.data == array.address
    assert "12" in repr(array)
    np.testing.assert_array_equal(array.astype("int64"), [[3, 6], [9, 12]])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    "view", [lambda x: x, np.transpose, lambda x: x[::-1, 1::2], lambda x: x[1, 2, ...]]
)
def test_every_type_and_layout_goes_both_ways_without_a_copy(dtype, view):
    source = view(np.arange(12).reshape(3, 4).astype(dtype))
    array = ct.Array(source)
    back = np.from_dlpack(array)
    assert (array.dtype, array.shape, array.address) == (dtype, source.shape, source.ctypes.data)
    assert (back.ctypes.data, back.strides) == (source.ctypes.data, source.strides)
    np.testing.assert_array_equal(array.astype("float64"), source.astype("float64"))


def test_bfloat16_arrives_as_float32():
    values = ct.Array(np.float32([1.5, 1.001])).astype("bfloat16").numpy()
    assert values.dtype == np.float32
    assert values.tolist() == [1.5, 1]


def test_memory_lives_as_long_as_either_side_needs_it():
    source = np.arange(5.0)
    alive = weakref.ref(source)
    view = ct.Array(source).numpy()
    ct.Array(source).__dlpack__(max_version=(1, 0))
    del source
    gc.collect()
    assert alive() is not None
    del view
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(("device", "expected"), [((1, 0), None), ((2, 0), 1), ((3, 0), None)])
def test_only_a_gpus_producer_is_given_a_stream(device, expected):
    streams = []

    class Producer:
        def __dlpack_device__(self):
            return device

        def __dlpack__(self, *, stream=None, max_version=None):
            streams.append(stream)
            return np.ones(2).__dlpack__(max_version=max_version)

    assert ct.Array(Producer()).shape == (2,)
    assert streams == [expected]


def test_what_dlpack_cannot_share_is_copied():
    frozen = np.arange(3.0)
    frozen.flags.writeable = False
    unaligned = np.frombuffer(bytearray(b"\0" + frozen.tobytes()), offset=1)
    for source in (frozen, frozen.astype(">f8"), unaligned, [0, 1, 2]):
        array = ct.Array(source)
        array.numpy()[:] += 1
        assert array.numpy().tolist() == [1, 2, 3]
        assert list(source) == [0, 1, 2]
    assert ct.Array(np.zeros((0, 3))).numpy().shape == (0, 3)


@pytest.mark.parametrize("source", [np.array(["a"]), np.array([1j]), None])
def test_other_types_are_refused(source):
    with pytest.raises(ct.Error, match="real number"):
        ct.Array(source)


class LikeJax:
    """It takes `max_version`, and gives the capsule from before DLPack 1 all the same."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **_):
        return self.array.__dlpack__()


class BeforeVersions(LikeJax):
    def __dlpack__(self):
        return self.array.__dlpack__()


@pytest.mark.parametrize("producer", [LikeJax, BeforeVersions])
def test_an_older_capsule_is_shared_and_released(producer):
    source = np.arange(6.0).reshape(2, 3).T
    alive = weakref.ref(source)
    array = ct.Array(producer(source))
    assert array.address == source.ctypes.data
    del source
    assert alive() is not None
    assert array.numpy().tolist() == [[0, 3], [1, 4], [2, 5]]
    del array
    assert alive() is None
