"""Exports a language model with its cache of keys and values as inputs and outputs."""

import warnings
from pathlib import Path

import torch
import transformers
from torch import Tensor


class _CachedDecoder(torch.nn.Module):
    """Takes and gives the cache as plain tensors: each layer's keys, and then its values."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> list[Tensor]:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
            # The first update copies onto an empty tensor, which would be exported as a Concat.
            cache.layers[layer].keys, cache.layers[layer].values = keys, values
        # The library's own mask would be traced for one length only.
        visible = torch.arange(mask.shape[1]) <= positions[:, None, :, None]
        visible = visible & mask[:, None, None, :].bool()
        additive = torch.where(visible, 0.0, torch.finfo(torch.float32).min)
        logits = self.model(ids, additive, positions, cache, use_cache=True).logits
        return [logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))]


def export(name: str, path: Path) -> None:
    """The inputs and outputs have the names that Hugging Face's own exports give them."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager")
    config = model.config
    parts = [f"{i}.{part}" for i in range(config.num_hidden_layers) for part in ("key", "value")]
    cached, new = 5, 2
    past = [torch.zeros(1, config.num_key_value_heads, cached, config.head_dim) for _ in parts]
    ids = torch.ones(1, new, dtype=torch.int64)
    mask = torch.ones(1, cached + new, dtype=torch.int64)
    inputs = {"input_ids": {1: "new"}, "attention_mask": {1: "total"}, "position_ids": {1: "new"}}
    inputs |= {f"past_key_values.{part}": {2: "cached"} for part in parts}
    outputs = {"logits": {1: "new"}} | {f"present.{part}": {2: "total"} for part in parts}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _CachedDecoder(model.float()).eval(),
            (ids, mask, torch.arange(cached, cached + new)[None], *past),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={key: {0: "batch"} | axes for key, axes in (inputs | outputs).items()},
            opset_version=18,
            dynamo=False,
        )
