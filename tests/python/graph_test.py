from concurrent.futures import ThreadPoolExecutor

import cotangent as ct
import numpy as np
import pytest

X = np.random.default_rng(0).normal(size=(5, 3))
FEEDS = {"x": X, "y": np.zeros((5, 8))}


@pytest.fixture
def graph():
    return ct.load("regression.ctg")


def test_describes_itself(graph):
    assert graph.inputs["x"] == ct.Type("float32", ("batch", 3))
    assert [list(graph.outputs), list(graph.losses), list(graph.weights)] == [
        ["out"],
        ["loss"],
        ["w"],
    ]
    assert "matmul" in str(graph)


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_values_and_gradients_match_numpy(graph, device):
    w = graph.get("w")
    out = np.tanh(X @ w)
    np.testing.assert_allclose(graph.run({"x": X}, device=device)["out"], out, atol=1e-6)
    slope = 2 * out * (1 - out**2) / out.size
    np.testing.assert_allclose(graph.grad(FEEDS, device=device)["w"], X.T @ slope, atol=1e-6)
    np.testing.assert_allclose(graph.grad(FEEDS, "loss", "x")["x"], slope @ w.T, atol=1e-6)
    assert "_grad" not in str(graph)


def test_checks_gradients(graph):
    report = graph.check(FEEDS, order=2)
    assert report, str(report)


@pytest.mark.parametrize("file", ["regression.ctg", "bfloat16.ctg"])
def test_runs_see_edited_weights(file):
    graph = ct.load(file)
    graph.run({"x": X})
    graph.grad(FEEDS)
    with graph.editing("w") as w:
        w *= 0
    assert not graph.run({"x": X})["out"].any()
    assert not graph.grad(FEEDS)["w"].any()
    graph.set("w", np.ones((3, 8)))
    np.testing.assert_allclose(graph.run({"x": [[0.5, 0, 0]]})["out"], np.tanh(0.5), rtol=1e-2)


@pytest.mark.parametrize("name", ["saved.ctg", "saved.onnx"])
def test_saves(graph, tmp_path, name):
    graph.save(tmp_path / name)
    np.testing.assert_allclose(
        ct.load(tmp_path / name).run({"x": X}, "out")["out"], graph.run({"x": X})["out"], atol=1e-6
    )


def test_threads_share_a_graph(graph):
    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda rows: graph.run({"x": X[:rows]})["out"], [1, 2, 3, 4, 5] * 20)
        )
    for result in results:
        np.testing.assert_allclose(result, results[-1][: len(result)], atol=1e-6)


def test_a_seed_chooses_the_draws_of_one_call(graph):
    noisy = ct.load("noisy.ctg")
    own = noisy.run()["draws"]
    with ThreadPoolExecutor(4) as pool:
        draws = list(pool.map(lambda seed: noisy.run(seed=seed)["draws"], [5, 6, 2**64 - 1] * 10))
    assert len({draw.tobytes() for draw in draws}) == 3
    np.testing.assert_array_equal(draws[0], own)
    np.testing.assert_array_equal(noisy.run()["draws"], own)
    np.testing.assert_array_equal(noisy.grad(seed=6)["scale"], draws[1])
    noisy.set("scale", np.full(16, 2))
    np.testing.assert_array_equal(noisy.run(seed=6)["draws"], 2 * draws[1])
    np.testing.assert_array_equal(graph.run({"x": X}, seed=1)["out"], graph.run({"x": X})["out"])


def test_errors_name_the_cause(graph):
    for call, cause in [
        (lambda: ct.load("absent.ctg"), "absent.ctg"),
        (lambda: graph.run({}), 'need a feed for "x"'),
        (lambda: graph.run({"x": X.T}), "shape"),
        (lambda: graph.run({"x": X * 1e300}), "cannot hold"),
        (lambda: graph.run({"x": X}, "otu"), "otu"),
        (lambda: graph.run({"x": X}, device="tpu"), "tpu"),
        (lambda: graph.run({"x": X}, seed=-1), "seed"),
    ]:
        with pytest.raises(ct.Error, match=cause):
            call()
