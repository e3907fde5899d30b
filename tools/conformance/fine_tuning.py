"""Holds freezing, the hub's weights, LoRA and training exports to PyTorch and ONNX Runtime."""

import copy
import csv
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download

from .command import Command
from .model_zoo import Feeds, Model, Text, exported, tokens
from .runtime import Array, run_in_runtime

Errors = dict[str, float]

_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_STEPS = 10
_RANK, _ALPHA = 8, 16


def _error(actual: Array | Sequence[float], expected: Array | Sequence[float]) -> float:
    """As a share of the largest value."""
    return float(abs(np.subtract(actual, expected)).max() / abs(np.asarray(expected)).max())


def _arrays(feeds: Feeds) -> dict[str, Array]:
    return {name: tensor.numpy() for name, tensor in feeds.items()}


def _output(model: Model) -> Array:
    with torch.no_grad():
        return np.asarray(model.module(*model.feeds[0].values()))


def _by_name(model: Model, prefix: str, command: Command) -> Errors:
    """`prefix` is what the file's paths have before the names that the hub's weights have."""
    encoder = model.module.get_submodule("model")
    used = {k: x.numel() for k, x in encoder.named_parameters() if not k.startswith("pooler.")}
    errors = {}
    for layer in ["encoder.layer.0.", "encoder.layer.3.attention.self.key.", "embeddings."]:
        listed = command("inspect", model.path, "--json", "--freeze", f"{prefix}{layer}*")
        expected = sum(count for name, count in used.items() if not name.startswith(layer))
        errors[layer] = abs(json.loads(listed)["trainable_parameters"] - expected)

    def loaded(weights: str | Path) -> Array:
        results = command.arrays("run", model.path, _arrays(model.feeds[0]), "--weights", weights)
        return next(iter(results.values()))

    changed = copy.deepcopy(encoder)
    for weight in changed.parameters():
        weight.data += 0.02 * torch.randn_like(weight)
    changed.save_pretrained(command.scratch / "shards", max_shard_size="20MB")
    other = _output(Model("", model.path, Text(changed), model.feeds))
    return {
        "miscounted weights": max(errors.values()),
        "the hub's weights": _error(
            loaded(hf_hub_download(_MINILM, "model.safetensors")), _output(model)
        ),
        "other weights in shards": _error(loaded(command.scratch / "shards"), other),
    }


def _trained(
    command: Command, model: Path, data: Mapping[str, Array], out: Path, *flags: str
) -> list[float]:
    """The loss of each step, on all rows at once."""
    rows, history = command.scratch / "rows.npz", command.scratch / "history.csv"
    np.savez(rows, allow_pickle=False, **data)
    options = ["--no-shuffle", "--quiet", "--history", str(history), *flags]
    command("train", model, "-i", rows, "--out", out, *options)
    with history.open() as lines:
        return [float(row["loss"]) for row in csv.DictReader(lines)]


class _Adapted(torch.nn.Module):
    def __init__(self, layer: torch.nn.Module, start: Array) -> None:
        super().__init__()
        self.layer = layer
        self.a = torch.nn.Parameter(torch.from_numpy(start))
        self.b = torch.nn.Parameter(torch.zeros(len(layer.get_parameter("bias")), _RANK))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.layer(x) + (_ALPHA / _RANK) * (x @ self.a.T @ self.b.T)


def _lora(model: Model, command: Command) -> Errors:
    feeds, target = model.feeds[0], torch.randn(_output(model).shape)
    data = _arrays(feeds) | {"label": target.numpy()}
    first, weights = command.scratch / "first.ctg", command.scratch / "first.npz"
    tuned = command.scratch / "tuned.onnx"
    flags = ["--add-loss", "mse", "--lora", str(_RANK), "--lora-alpha", str(_ALPHA)]
    _trained(command, model.path, data, first, *flags, "--lr", "0")
    command("convert", first, weights)
    ours = _trained(command, model.path, data, tuned, *flags, "--lr=1e-3", f"--epochs={_STEPS}")

    module = copy.deepcopy(model.module).requires_grad_(False)
    for name, start in np.load(weights).items():
        if name.endswith(".lora_A.weight"):
            path = "model." + name.removesuffix(".lora_A.weight")
            module.set_submodule(path, _Adapted(module.get_submodule(path), start))
    adam = torch.optim.Adam([x for x in module.parameters() if x.requires_grad], lr=1e-3)
    theirs = []
    for _ in range(_STEPS):
        adam.zero_grad()
        loss = torch.nn.functional.mse_loss(module(*feeds.values()), target)
        loss.backward()
        adam.step()
        theirs.append(loss.item())

    merged = next(iter(run_in_runtime(tuned, data).values()))
    unmerged = next(iter(command.arrays("run", Path(f"{tuned}.ctg"), data).values()))
    sizes = [path.stat().st_size / 1e6 for path in (Path(f"{tuned}.ctg"), model.path)]
    print(f"LoRA: from {ours[0]:.4f} to {ours[-1]:.4f}; {sizes[0]:.1f} MB beside {sizes[1]:.1f}")
    return {"losses": _error(ours, theirs), "merged export": _error(merged, unmerged)}


def _export_for_training(module: torch.nn.Module, images: torch.Tensor, path: Path) -> None:
    torch.onnx.export(
        copy.deepcopy(module),
        (images,),
        path,
        dynamo=False,
        training=torch.onnx.TrainingMode.TRAINING,
        do_constant_folding=False,
        input_names=["x"],
        output_names=["y"],
        dynamic_axes={"x": {0: "batch"}},
    )


def _for_training(command: Command) -> Errors:
    resnet = timm.create_model("resnet18.a1_in1k", pretrained=True).train()
    images, labels = torch.randn(8, 3, 96, 96), torch.arange(8)
    path, tuned = command.scratch / "training.onnx", command.scratch / "resnet18.onnx"
    data = {"x": images.numpy(), "label": labels.numpy()}
    flags = ["--add-loss", "cross-entropy", "--updater", "sgd", "--lr", "1e-3", "--epochs", "3"]

    _export_for_training(resnet, images, path)
    plain = _error(command.arrays("run", path, data)["y"], run_in_runtime(path, data)["y"])
    narrow = _trained(command, path, data, tuned, *flags)
    whole = run_in_runtime(tuned, data)["y"]
    parts = [run_in_runtime(tuned, {"x": rows})["y"] for rows in np.split(data["x"], [1, 4])]

    # In float32, rounding puts a ReLU on the other side of its kink now and then, and the later
    # steps part ways. So those are compared in float64.
    _export_for_training(resnet.double(), images.double(), path)
    ours = _trained(command, path, data, command.scratch / "wide.ctg", *flags)
    sgd, theirs = torch.optim.SGD(resnet.parameters(), lr=1e-3), []
    for _ in ours:
        sgd.zero_grad()
        loss = torch.nn.functional.cross_entropy(resnet(images.double()), labels)
        loss.backward()
        sgd.step()
        theirs.append(loss.item())
    print(f"ResNet-18: from {narrow[0]:.4f} to {narrow[-1]:.4f}")
    return {
        "plain run": plain,
        "first loss": _error(narrow[:1], theirs[:1]),
        "losses in float64": _error(ours, theirs),
        "rows in other batches": _error(np.concatenate(parts), whole),
        "exported values": _error(command.arrays("run", Path(f"{tuned}.ctg"), data)["y"], whole),
    }


def errors(command: Command, folder: Path) -> Iterator[tuple[str, Errors]]:
    """What PyTorch exports is kept in `folder`."""
    torch.manual_seed(0)
    module = Text(transformers.AutoModel.from_pretrained(_MINILM)).eval()
    feeds = tokens(4, 16)
    feeds["token_type_ids"] = feeds["input_ids"] % 2
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    from_hub = Model("all-MiniLM-L6-v2", path, module, [feeds])
    yield f"{from_hub.name} by PyTorch's names", _by_name(from_hub, "", command)
    for model in exported("minilm", module, [feeds], folder):
        yield f"{model.name}, by PyTorch's names", _by_name(model, "model.", command)
    yield f"{from_hub.name} with LoRA", _lora(from_hub, command)
    yield "resnet18, exported for training", _for_training(command)
