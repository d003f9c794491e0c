"""The diagonal of the Fisher information, from the gradient of each sample."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


def diagonal_fisher(
    model: nn.Module, scores: Callable[[Any], Tensor], batches: Iterable[Any]
) -> list[Tensor]:
    """The mean over samples of the squared gradient of ``scores``, for each of ``parameters()``.

    ``scores(batch)`` runs the model, and gives samples by terms, or one number a sample. A sample's
    terms are squared apart and summed. For the true Fisher information they are
    ``categorical_scores(logits)``, the log-likelihood of an outcome drawn from the model, or the
    outputs themselves under a squared loss.

    Linear and convolutional layers cost one backward pass a term. Any other weight costs one for
    each sample too, so keep batches small if there are some. The model runs in evaluation mode,
    and its statistics and ``.grad`` are left as they were.
    """
    totals = {weight: torch.zeros_like(weight) for weight in model.parameters()}
    samples = 0
    for batch in batches:
        with _watching(model) as calls, torch.enable_grad():
            terms = scores(batch)
            columns = terms.reshape(len(terms), -1).unbind(1)
            uses = Counter(weight for call in calls for weight in call.layer.parameters())
            quick = [call for call in calls if _is_quick(call, uses, len(terms))]
            done = {weight for call in quick for weight in call.layer.parameters()}
            slow = [weight for weight in totals if weight.requires_grad and weight not in done]
            for column in columns:
                _add_layers(totals, quick, column)
                _add_one_by_one(totals, slow, column)
        samples += len(terms)
    return [total / max(samples, 1) for total in totals.values()]


def categorical_scores(logits: Tensor) -> Tensor:
    """Terms whose squared gradients sum to the exact expectation over the model's own labels."""
    log_probs = logits.log_softmax(-1)
    root = (log_probs.detach() / 2).exp()
    return root * torch.where(root > 0, log_probs, 0.0)  # a masked class has a logit of -inf


class _Call(NamedTuple):
    layer: Any
    input: Tensor
    output: Tensor


@contextmanager
def _watching(model: nn.Module) -> Iterator[list[_Call]]:
    calls: list[_Call] = []

    def note(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        calls.append(_Call(layer, inputs[0].detach(), output))
        return output.clone()  # an in-place activation would overwrite it

    modes = {module: module.training for module in model.modules()}
    hooks = [m.register_forward_hook(note) for m in modes if type(m) in (nn.Linear, nn.Conv2d)]
    model.eval()
    try:
        yield calls
    finally:
        for hook in hooks:
            hook.remove()
        for module, mode in modes.items():
            module.training = mode


def _is_quick(call: _Call, uses: Counter[nn.Parameter], samples: int) -> bool:
    layer = call.layer
    if len(call.input) != samples:
        return False
    if any(uses[weight] > 1 or not weight.requires_grad for weight in layer.parameters()):
        return False
    if isinstance(layer, nn.Linear):
        return call.input.ndim == 2
    return layer.groups == 1 and layer.padding_mode == "zeros" and type(layer.padding) is tuple


def _add_layers(totals: dict[Any, Tensor], calls: list[_Call], terms: Tensor) -> None:
    if not calls:
        return
    outputs = [call.output for call in calls]
    errors = torch.autograd.grad(terms.sum(), outputs, retain_graph=True, allow_unused=True)
    for (layer, inputs, _), error in zip(calls, errors, strict=True):
        if error is None:
            continue
        if isinstance(layer, nn.Linear):
            # A sample's gradient is an outer product, and so is its square.
            totals[layer.weight].addmm_(error.square().T, inputs.square())
        else:
            patches = functional.unfold(
                inputs, layer.kernel_size, layer.dilation, layer.padding, layer.stride
            )
            gradients = error.flatten(2) @ patches.mT  # samples, channels, patch
            totals[layer.weight] += gradients.square().sum(0).view_as(layer.weight)
            error = error.sum((2, 3))
        if layer.bias is not None:
            totals[layer.bias] += error.square().sum(0)


def _add_one_by_one(totals: dict[Any, Tensor], weights: list[nn.Parameter], terms: Tensor) -> None:
    for term in terms if weights else ():
        gradients = torch.autograd.grad(term, weights, retain_graph=True, allow_unused=True)
        if all(gradient is None for gradient in gradients):
            return  # they are outside the graph, such as another task's head
        for weight, gradient in zip(weights, gradients, strict=True):
            if gradient is not None:
                totals[weight].addcmul_(gradient, gradient)
