"""Where V and A look: the size of their gradients with respect to the frames."""

from typing import Any

import cv2
import numpy as np
import torch

from dueling.interfaces import Array

SIDE = 336  # of each panel, in pixels


@torch.enable_grad()
def saliency(network: Any, state: Array) -> Array:
    """|∇V| and |∇A(argmax A)| for one stack of frames, summed over the stack: (2, H, W)."""
    frames = torch.tensor(state[None], dtype=torch.float32, device=network.centre.device)
    value, advantages = network.streams(frames.requires_grad_())
    # What all of the advantages share never reaches Q, so it was never trained and is only noise.
    outputs = (value.sum(), advantages.max() - advantages.mean())
    gradients = [torch.autograd.grad(output, frames, retain_graph=True)[0] for output in outputs]
    return torch.cat(gradients).abs().sum(dim=1).cpu().numpy()


def saliency_picture(network: Any, state: Array) -> Array:
    """The newest frame twice, in grey, with each gradient in red. Each is scaled to its peak."""
    panels = []
    for name, heat in zip(("value V", "advantage A"), saliency(network, state), strict=True):
        share = (heat / max(heat.max(), 1e-20))[..., None]
        picture = ((1 - share) * 0.7 * state[-1, ..., None] + share * [255, 0, 0]).astype(np.uint8)
        panel = cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)
        panel = cv2.copyMakeBorder(panel, 28, 2, 2, 2, cv2.BORDER_CONSTANT)
        font = cv2.FONT_HERSHEY_SIMPLEX
        panels.append(cv2.putText(panel, name, (6, 20), font, 0.6, (255, 255, 255), 1, cv2.LINE_AA))
    return np.hstack(panels)
