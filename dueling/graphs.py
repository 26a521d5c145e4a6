"""Record a function's GPU work once and then launch it as a whole."""

from collections.abc import Callable

import torch
from torch import Tensor

WARM_UP_CALLS = 3  # the libraries pick kernels and allocate during these


class CudaGraph:
    """Calls `function` on CUDA tensors of one set of shapes, through a CUDA graph.

    Once recorded, the function's Python no longer runs: whatever changes between calls must live
    in a tensor. The result is overwritten by the next call. Other shapes are called plainly.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self.function = function
        self.calls = 0
        self.inputs: list[Tensor] = []
        self.graph = torch.cuda.CUDAGraph()

    def __call__(self, *inputs: Tensor) -> Tensor:
        self.inputs = self.inputs or [tensor.clone() for tensor in inputs]
        if [tensor.shape for tensor in inputs] != [tensor.shape for tensor in self.inputs]:
            return self.function(*inputs)
        self.calls += 1
        if self.calls <= WARM_UP_CALLS:
            return self.function(*inputs)
        for recorded, tensor in zip(self.inputs, inputs, strict=True):
            recorded.copy_(tensor)
        if self.calls == WARM_UP_CALLS + 1:
            stream = torch.cuda.Stream(inputs[0].device)
            with torch.cuda.device(inputs[0].device), torch.cuda.graph(self.graph, stream=stream):
                self.output = self.function(*self.inputs)
        self.graph.replay()
        return self.output
