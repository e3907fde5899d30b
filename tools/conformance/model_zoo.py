"""Real models from the Hugging Face hub, each as an ONNX file and as its PyTorch module."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download

Feeds = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Model:
    name: str
    path: Path
    module: torch.nn.Module
    feeds: list[Feeds]


class Text(torch.nn.Module):
    """A model of the transformers library, with plain tensors in and one out."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        token_type_ids: torch.Tensor | None = None,
    ) -> torch.Tensor:
        return self.model(input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids)[
            0
        ]


def tokens(batch: int, length: int) -> Feeds:
    """The later rows end in padding."""
    lengths = torch.linspace(length, (length + 1) // 2, batch).unsqueeze(1)
    mask = (torch.arange(length) < lengths).long()
    return {"input_ids": torch.randint(1000, 20000, (batch, length)), "attention_mask": mask}


def exported(
    name: str, module: torch.nn.Module, feeds: list[Feeds], folder: Path
) -> Iterator[Model]:
    example = feeds[0]
    axes = {
        key: {0: "batch"} | ({} if value.is_floating_point() else {1: "length"})
        for key, value in example.items()
    }
    for exporter, sizes in [("TorchScript", "dynamic_axes"), ("dynamo", "dynamic_shapes")]:
        path = folder / f"{name}-{exporter}.onnx"
        if not path.exists():
            names = {"input_names": list(example), "output_names": ["output"], sizes: axes}
            dynamo = exporter == "dynamo"
            torch.onnx.export(
                module, tuple(example.values()), path, dynamo=dynamo, verbose=False, **names
            )
        yield Model(f"{name}, by the {exporter} exporter", path, module, feeds)


def models(folder: Path) -> Iterator[Model]:
    """What PyTorch exports is kept in `folder`."""
    torch.manual_seed(0)
    encoder = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    feeds = [tokens(*sizes) for sizes in [(2, 9), (1, 1), (1, 128), (5, 37)]]
    feeds = [feed | {"token_type_ids": feed["input_ids"] % 2} for feed in feeds]
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    yield Model("all-MiniLM-L6-v2", path, Text(encoder).eval(), feeds)

    resnet = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    images = [{"x": torch.randn(batch, 3, 224, 224)} for batch in (2, 1, 3)]
    yield from exported("resnet18", resnet, images, folder)

    gpt = transformers.AutoModelForCausalLM.from_pretrained(
        "distilbert/distilgpt2", use_cache=False
    )
    feeds = [tokens(*sizes) for sizes in [(2, 9), (1, 1), (3, 33)]]
    yield from exported("distilgpt2", Text(gpt).eval(), feeds, folder)
