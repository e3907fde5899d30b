import shutil

import cotangent as ct
import numpy as np
import pytest

X = np.random.default_rng(0).normal(size=(64, 3))
DATA = {"x": X, "label": X.argmax(axis=1)}


def test_a_new_head_trains_on_a_frozen_body():
    graph = ct.load("deep.ctg")
    assert graph.freeze("body") == ["body/w"]
    tuned = graph.with_new_head(3)
    assert list(tuned.weights) == tuned.match("new_head/*") == ["new_head/weights"]
    loss = tuned.add_loss("cross-entropy")
    assert list(tuned.losses) == [loss]
    trainer = ct.Trainer(tuned, updater="adamw", learning_rate=0.05, weight_decay=0.01, warmup=2)
    history = trainer.fit(DATA, epochs=20, show_progress=False)
    assert history[-1]["loss"] < history[0]["loss"] / 3
    np.testing.assert_array_equal(tuned.get("body/w"), graph.get("body/w"))
    assert tuned.unfreeze(["*/w"]) == ["body/w"]

    features = tuned.run({"x": X}, "h")
    np.testing.assert_array_equal(tuned.cut_at("h").run(features)["out"], tuned.run(DATA)["out"])
    with pytest.raises(ct.Error, match="no loss named"):
        graph.add_loss("entropy")
    with pytest.raises(ct.Error, match="fits the pattern"):
        graph.freeze("neck/*")


def test_clipping_bounds_a_step():
    graph = ct.load("deep.ctg")
    graph.add_loss("mse")
    trainer = ct.Trainer(graph, updater="sgd", learning_rate=1, clip_norm=0.01)
    trainer.step({"x": X, "label": 100 * X[:, :2]})
    assert np.linalg.norm(graph.get("head/w")) == pytest.approx(0.01, rel=1e-3)


def test_the_seed_chooses_what_training_drops():
    def trained(seed):
        graph = ct.load("deep.ctg")
        graph.add_loss("mse")
        graph.set_seed(seed)
        ct.Trainer(graph, updater="sgd").step({"x": X, "label": X[:, :2]})
        return graph.get("head/w").tolist()

    assert trained(1) == trained(1) != trained(2)


def test_adapters_train_save_beside_their_base_and_merge(tmp_path):
    base = shutil.copy("deep.ctg", tmp_path / "base.ctg")
    tuned = ct.load(base).with_lora(2, "body", also_train="head", seed=1)
    assert list(tuned.weights) == ["head/w", "body/w/lora_A", "body/w/lora_B"]
    tuned.add_loss("mse")
    tuned.metadata = {"task": "größe"}
    data = {"x": X, "label": X[:, :2]}
    ct.Trainer(tuned).fit(data, epochs=3, checkpoint=tmp_path / "a.ctg", show_progress=False)
    expected = tuned.run(data)["out"]

    moved = base.rename(tmp_path / "moved.ctg")
    with pytest.raises(ct.Error, match="base model"):
        ct.load(tmp_path / "a.ctg")
    ct.load(tmp_path / "a.ctg", base=moved).save(tmp_path / "a.onnx")
    exported = ct.load(tmp_path / "a.onnx")
    assert list(exported.weights) == ["body/w", "head/w"]
    assert exported.metadata == {"task": "größe"}
    np.testing.assert_allclose(exported.run({"x": X})["out"], expected, atol=1e-6)

    tuned.merge_lora().save_weights(tmp_path / "merged.safetensors")
    fresh = ct.load(moved)
    assert fresh.load_weights(tmp_path / "merged.safetensors").loaded == ["body/w", "head/w"]
    np.testing.assert_allclose(fresh.run({"x": X})["out"], expected, atol=1e-6)


def test_narrowing_reports_the_size_and_the_error():
    graph = ct.load("deep.ctg").with_new_head(8)
    small, report = graph.narrow("int4", {"x": X}, block_size=16)
    assert report.bytes_before - report.bytes_after == 64 * 8 * 4 - (64 * 8 // 2 + 4 * 8 * 5)
    error = np.abs(small.run({"x": X})["out"] - graph.run({"x": X})["out"]).max()
    assert report.errors["out"][0] == pytest.approx(error, rel=1e-4)
    assert "not compared" in str(graph.narrow("float16")[1])
    assert list(graph.narrow("int8", trainable=True)[0].weights) == list(graph.weights)
    with pytest.raises(ct.Error, match="nothing to narrow"):
        graph.narrow("int8", exclude="new_head")
