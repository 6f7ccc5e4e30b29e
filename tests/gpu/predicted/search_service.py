"""A text encoder and an image encoder answer requests in a thread each, with one lock around the GPU."""

import contextlib
import threading
import time

import torch
import torchvision
from stopwatch import chosen_changes, run_apart
from torch import nn
from torch_model import Model, on_gpu

CHANGES = chosen_changes("drop-lock", "own-streams", "processes", "cuda-graphs", "pinned-copies")
gpu_lock = contextlib.nullcontext() if "drop-lock" in CHANGES else threading.Lock()


def handler(forward, sample):
    model = Model(forward, sample, CHANGES, "own-streams" in CHANGES)

    def handle():
        time.sleep(0.001)  # reading the request
        with gpu_lock:
            vectors = model()
        return vectors[:, :64].tolist()

    return handle


def text_encoder():
    layer = nn.TransformerEncoderLayer(768, 12, 3072, activation="gelu", batch_first=True)
    encoder = on_gpu(nn.Sequential(nn.Embedding(8000, 768), nn.TransformerEncoder(layer, 12)))
    return handler(lambda tokens: encoder(tokens).mean(1), torch.randint(8000, (48, 192)))


def image_encoder():
    resnet = on_gpu(torchvision.models.resnet34(num_classes=768))
    pictures = torch.randint(256, (16, 3, 288, 288), dtype=torch.uint8)
    return handler(lambda batch: resnet(batch.half() / 255), pictures)


if __name__ == "__main__":
    run_apart([text_encoder, image_encoder], "processes" in CHANGES)
