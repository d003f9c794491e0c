"""A stand-in for a GPU, for agents that read their tensors' values and so can't run on ``meta``."""

import weakref

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

AWAY, HOME = torch.device("mps"), torch.device("cpu")
#: What may take tensors from two devices. The last two are how a module moves.
CROSSING = (torch.Tensor.copy_, torch._has_compatible_shallow_copy_type, torch.Tensor.data.__set__)
ANSWERS = {torch.Tensor.device.__get__: AWAY, torch.Tensor.is_cpu.__get__: False}


class StandIn(TorchFunctionMode):
    """Tensors sent to ``AWAY`` stay on the CPU, but say that they are there and act like it.

    They can't meet a tensor that was not sent, or be read by NumPy.
    """

    def __init__(self):
        super().__init__()
        self._sent = weakref.WeakValueDictionary()

    def _is_away(self, tensor):
        return id(tensor.untyped_storage()) in self._sent

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        read = args[:1] if function is torch.Tensor.__deepcopy__ else (args, kwargs)
        given = [each for each in tree_leaves(read) if torch.is_tensor(each)]
        away = any(map(self._is_away, given))
        if function in CROSSING:
            return function(*args, **kwargs)
        if away:
            assert all(self._is_away(each) or not each.ndim for each in given), (
                f"{function.__name__} mixes devices"
            )
            assert function not in (torch.Tensor.numpy, torch.Tensor.__array__), "NumPy can't read"
            if function in ANSWERS:
                return ANSWERS[function]
            if function is torch.Tensor.cpu:
                return args[0].clone()
        if function is torch.Tensor.to and isinstance(args[1], torch.device):
            result = function(args[0], HOME, *args[2:], **kwargs)
            result, away = result if away == (args[1] == AWAY) else result.clone(), args[1] == AWAY
        elif kwargs.get("device") is not None:
            result, away = function(*args, **{**kwargs, "device": HOME}), kwargs["device"] == AWAY
        else:
            result = function(*args, **kwargs)
        for tensor in filter(torch.is_tensor, tree_leaves(result) if away else ()):
            self._sent[id(tensor.untyped_storage())] = tensor.untyped_storage()
        return result
