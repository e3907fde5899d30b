"""The models of the models suite, in PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass

import timm
import torch
import transformers
from torch import Tensor, nn
from torch_export import Function


@dataclass(frozen=True)
class RealModel:
    load: Callable[[], nn.Module]
    # From the module and the inputs.
    call: Callable[..., Tensor]
    # From a batch size.
    make_inputs: Callable[[int], list[Tensor]]
    training_batch: int


def _text(batch: int) -> list[Tensor]:
    """Tokens and their mask. Every other row ends in padding."""
    length = 128
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[::2, length * 3 // 4 :] = 0
    return [torch.randint(1000, 20000, (batch, length)), mask]


def _images(batch: int) -> list[Tensor]:
    return [torch.randn(batch, 3, 224, 224)]


MODELS = {
    "minilm": RealModel(
        lambda: transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2"),
        lambda body, ids, mask: body(input_ids=ids, attention_mask=mask).last_hidden_state[:, 0],
        _text,
        training_batch=8,
    ),
    "distilgpt2": RealModel(
        lambda: transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2"),
        lambda body, ids, mask: body(input_ids=ids, attention_mask=mask, use_cache=False).logits,
        _text,
        training_batch=2,
    ),
    "dinov2": RealModel(
        lambda: transformers.AutoModel.from_pretrained("facebook/dinov2-small"),
        lambda body, x: body(x).pooler_output,
        _images,
        training_batch=2,
    ),
    "resnet18": RealModel(
        lambda: timm.create_model("resnet18"), lambda body, x: body(x), _images, training_batch=4
    ),
    "mobilenetv3": RealModel(
        lambda: timm.create_model("mobilenetv3_large_100"),
        lambda body, x: body(x),
        _images,
        training_batch=8,
    ),
    "whisper-encoder": RealModel(
        lambda: transformers.AutoModel.from_pretrained("openai/whisper-tiny").encoder,
        lambda body, x: body(x).last_hidden_state.mean(1),
        lambda batch: [torch.randn(batch, 80, 3000)],
        training_batch=1,
    ),
}


def build(name: str, *, with_loss: bool) -> tuple[Function, list[Tensor]]:
    """The model at batch 1, or its cross-entropy with random labels at its training batch."""
    model = MODELS[name]
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    body = model.load().float().eval()
    inputs = model.make_inputs(model.training_batch if with_loss else 1)
    if not with_loss:
        return Function(lambda *x: model.call(body, *x), body).eval(), inputs

    def loss(*x: Tensor) -> Tensor:
        return nn.functional.cross_entropy(model.call(body, *x[:-1]).flatten(0, -2), x[-1])

    with torch.no_grad():
        shape = model.call(body, *inputs).shape
    return Function(loss, body).eval(), [*inputs, torch.randint(shape[-1], (shape[:-1].numel(),))]


def _fold_batch_norms(module: nn.Module) -> None:
    """Drops each batch norm that follows a convolution, and gives the convolution a bias.

    The exporter folds them, so this leaves PyTorch the same work as ours. The values differ.
    """
    for parent in list(module.modules()):
        convolution = None
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.BatchNorm2d) and convolution is not None:
                convolution.bias = nn.Parameter(torch.zeros(convolution.out_channels))
                # timm's batch norms hold the activation that follows them.
                setattr(parent, name, getattr(child, "act", nn.Identity()))
            convolution = child if isinstance(child, nn.Conv2d) else None


def make_step(name: str) -> Callable[[], None]:
    module, inputs = build(name, with_loss=True)
    _fold_batch_norms(module)
    if inputs[0].dim() == 4:
        module = module.to(memory_format=torch.channels_last)
        inputs[0] = inputs[0].contiguous(memory_format=torch.channels_last)
    adam = torch.optim.Adam(module.parameters(), 1e-6, fused=True)

    def step() -> None:
        adam.zero_grad()
        module(*inputs).backward()
        adam.step()

    return step
