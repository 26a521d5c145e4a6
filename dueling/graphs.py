"""On CUDA, record a function's kernels once and replay them, which is far quicker than Python.

A replay runs none of the function's Python. So the function is watched for a few plain calls before
each recording, and stays plain for good if it waits for the GPU or does not always do the same.
"""

import copy
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from dueling.interfaces import Batch

WATCHED_CALLS, CALLS_PER_RECORDING = 4, 997  # a prime, so that no habit of a function keeps in step


class Graphs:
    """Calls functions of a tensor or a batch, through one CUDA graph for each shape."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.graphs: dict[object, Graph] = defaultdict(Graph)

    def call[T: (Tensor, Batch)](self, function: Callable[[T], Tensor], inputs: T) -> Tensor:
        """The result holds until the next call."""
        if not self.enabled:
            return function(inputs)
        first = tensors_of(inputs)[0]
        with torch.cuda.device(first.device):
            unbound = getattr(function, "__func__", function)  # does not keep an agent alive
            return self.graphs[unbound, first.shape].call(function, inputs)

    def forget(self) -> None:
        """Call this if a tensor that the functions use has been replaced by another."""
        self.graphs.clear()


class Graph:
    def __init__(self) -> None:
        self.stream = torch.cuda.Stream()
        self.graph: torch.cuda.CUDAGraph | None = None
        self.trace: Trace | None = None
        self.calls, self.repeats = 0, True

    def call[T: (Tensor, Batch)](self, function: Callable[[T], Tensor], inputs: T) -> Tensor:
        if not self.repeats:
            return function(inputs)
        self.calls += 1
        if self.calls % CALLS_PER_RECORDING <= WATCHED_CALLS:
            self.graph = None
            return self._watch(function, inputs)
        if self.graph is None:
            self.graph, fixed = torch.cuda.CUDAGraph(), copy.deepcopy(inputs)
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.result = function(fixed)
            self.inputs = tensors_of(fixed)
        for recorded, new in zip(self.inputs, tensors_of(inputs), strict=True):
            recorded.copy_(new)
        self.graph.replay()
        return self.result

    def _watch[T: (Tensor, Batch)](self, function: Callable[[T], Tensor], inputs: T) -> Tensor:
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                with Trace() as trace:
                    result = function(inputs)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        torch.cuda.synchronize()
        if self.calls > 1:  # the first call also makes the optimizer's state
            waits = any("called a synchronizing" in str(each.message) for each in caught)
            self.trace = self.trace or trace
            self.repeats = not (waits or trace.uses_cpu) and trace.calls == self.trace.calls
        if not self.repeats and self.calls > WATCHED_CALLS:
            print(
                "warning: a CUDA graph replayed code that does not always do the same. It is off "
                "from here on. To have none from the start, put your edit in a subclass.",
                file=sys.stderr,
            )
        return result


class Trace(TorchFunctionMode):
    """Lists the calls to PyTorch, each with the numbers that a recording would fix."""

    def __init__(self) -> None:
        self.calls: list[object] = []
        self.uses_cpu = False

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        values = [*args, *(kwargs or {}).values()]
        values += [item for value in values if isinstance(value, tuple | list) for item in value]
        self.calls.append((func, [v for v in values if isinstance(v, Real | slice)]))
        self.uses_cpu |= any(isinstance(value, Tensor) and value.is_cpu for value in values)
        return func(*args, **(kwargs or {}))


def tensors_of(inputs: Tensor | Batch) -> list[Tensor]:
    return [inputs] if isinstance(inputs, Tensor) else [x for x in inputs if isinstance(x, Tensor)]
