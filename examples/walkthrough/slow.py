# mypy: disable-error-code="import-not-found"
"""Two models look at each frame. It prints its frame rate every two seconds."""

import time

import torch
from torchvision import models

torch.set_grad_enabled(False)
camera = torch.rand(1, 3, 360, 640)
frame = camera.cuda()
segmenter = models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None).cuda().eval()
classifier = models.resnet18().cuda().eval()


def segment() -> torch.Tensor:
    return segmenter(frame)["out"].argmax(1).byte().cpu()


def classify() -> torch.Tensor:
    return classifier(frame).argmax(1).cpu()


while True:
    frames, began = 0, time.monotonic()
    while time.monotonic() - began < 2:
        frame.copy_(camera)
        mask = segment()
        label = classify()
        frames += 1
    print(f"{frames / (time.monotonic() - began):.0f} fps", flush=True)
