import csv
import json
import os
import re
import signal
import subprocess
import sys
import time
import urllib.request

import cotangent as ct
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(100, 3))
DATA = {"x": X, "y": np.tanh(X @ RANDOM.normal(size=(3, 8)))}
QUIET = {"show_progress": False, "batch_size": 8}


def new_trainer():
    graph = ct.load("regression.ctg")
    return graph, ct.Trainer(graph, updater="adam", learning_rate=0.05)


def test_a_step_of_sgd_follows_the_gradient():
    graph = ct.load("regression.ctg")
    expected = graph.get("w") - 0.5 * graph.grad(DATA)["w"]
    loss = graph.run(DATA, "loss")["loss"]
    trainer = ct.Trainer(graph, "loss", "sgd", 0.5)
    assert trainer.step(DATA) == pytest.approx(loss)
    with pytest.raises(ct.Error, match="not finite"):
        trainer.step(DATA | {"x": X * np.nan})
    with pytest.raises(ct.Error, match="learning_rate"):
        ct.Trainer(graph, updater="adam", learning_rate=-1)
    np.testing.assert_allclose(graph.get("w"), expected, atol=1e-6)
    assert ct.Trainer(graph).steps_taken == 1


def test_fits_memory_maps_and_writes_its_history(tmp_path):
    np.save(tmp_path / "x.npy", X)
    data = DATA | {"x": np.load(tmp_path / "x.npy", mmap_mode="r")}
    history = new_trainer()[1].fit(
        data, epochs=20, validation=DATA, history_file=tmp_path / "h.csv", **QUIET
    )
    assert history[-1]["validation_loss"] < history[0]["validation_loss"] / 50
    with (tmp_path / "h.csv").open() as file:
        assert [{k: float(v) for k, v in row.items()} for row in csv.DictReader(file)] == history


@pytest.mark.parametrize("saves", [True, False])
def test_ctrl_c_raises_and_the_run_goes_on_exactly(tmp_path, saves):
    def interrupt(figures):
        if figures["epoch"] == 2:
            os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    unbroken, trainer = new_trainer()
    trainer.fit(DATA, epochs=4, **QUIET)
    graph, trainer = new_trainer()
    checkpoint = tmp_path / "model.ctg" if saves else None
    with pytest.raises(KeyboardInterrupt):
        trainer.fit(DATA, epochs=4, checkpoint=checkpoint, on_epoch=interrupt, **QUIET)
    assert trainer.epochs_done == 2
    resumed = ct.load(checkpoint) if saves else graph
    ct.Trainer(resumed).fit(DATA, show_progress=False)
    assert resumed.get("w").tobytes() == unbroken.get("w").tobytes()


def test_tensorboard_reads_a_resumed_run_as_one(tmp_path):
    graph, trainer = new_trainer()
    trainer.fit(DATA, epochs=2, tensorboard=tmp_path, **QUIET)
    graph.save(tmp_path / "early.ctg")
    trainer.fit(DATA, epochs=2, tensorboard=tmp_path, seed=7, **QUIET)
    history = ct.Trainer(ct.load(tmp_path / "early.ctg")).fit(
        DATA, epochs=1, tensorboard=tmp_path, **QUIET
    )

    events = EventAccumulator(str(tmp_path)).Reload()
    losses = events.Scalars("epoch/loss")
    assert [event.step for event in losses] == [13, 26, 39]
    assert [event.value for event in losses] == pytest.approx([epoch["loss"] for epoch in history])
    assert [event.step for event in events.Scalars("step/learning_rate")] == [10, 20, 30]
    assert sum(events.Histograms("weights/w")[-1].histogram_value.bucket) == 24


def test_tensorboards_server_shows_the_curves(tmp_path):
    history = new_trainer()[1].fit(DATA, epochs=3, tensorboard=tmp_path / "run", **QUIET)
    command = [
        sys.executable,
        "-m",
        "tensorboard.main",
        f"--logdir={tmp_path}",
        "--host=127.0.0.1",
        "--port=0",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(
                found for line in server.stderr for found in re.findall(r"http://127[\d.:]+", line)
            )
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def get(query):
                return json.load(opener.open(f"{address}/data/plugin/scalars/{query}"))

            deadline = time.monotonic() + 60
            while "epoch/loss" not in get("tags").get("run", {}) and time.monotonic() < deadline:
                time.sleep(0.1)
            points = get("scalars?run=run&tag=epoch/loss")
        finally:
            server.terminate()
    assert [value for _, _, value in points] == pytest.approx([epoch["loss"] for epoch in history])
