"""The code in docs/python.md runs as it is printed."""

import re
from pathlib import Path

import numpy as np

MANUAL = Path(__file__).parents[2] / "docs/python.md"


def test_the_manuals_code_runs():
    images = np.random.default_rng(1).normal(size=(40, 4)).astype(np.float32)
    names = {"images": images, "labels": images[:, :3].argmax(axis=1)}
    for block in re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL):
        exec(block, names)
    assert names["logits"].shape == (40, 3)
    assert names["saliency"].shape == images.shape
    assert Path("tuned.ctg").exists()
    assert names["array"].numpy().tolist() == [[2, 4], [6, 8]]
