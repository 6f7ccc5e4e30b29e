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

# The first run sets up cuDNN and cuBLAS, which a capture cannot do.
segmenter(frame)
classifier(frame)
with torch.cuda.graph(segmenter_graph := torch.cuda.CUDAGraph()):
    gpu_mask = segmenter(frame)["out"].argmax(1).byte()
with torch.cuda.graph(classifier_graph := torch.cuda.CUDAGraph()):
    gpu_label = classifier(frame).argmax(1)


def segment() -> torch.Tensor:
    segmenter_graph.replay()
    return gpu_mask.cpu()


def classify() -> torch.Tensor:
    classifier_graph.replay()
    return gpu_label.cpu()


while True:
    frames, began = 0, time.monotonic()
    while time.monotonic() - began < 2:
        frame.copy_(camera)
        mask = segment()
        label = classify()
        frames += 1
    print(f"{frames / (time.monotonic() - began):.0f} fps", flush=True)
