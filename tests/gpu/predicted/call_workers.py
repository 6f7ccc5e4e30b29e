"""Three worker processes of a video call: one upscales the picture, one cleans the sound, one ranks replies."""

import torch
from stopwatch import chosen_changes, run_apart
from torch import nn
from torch_model import Model, on_gpu

# Under `mps` the program is the same: whoever starts it starts MPS first.
CHANGES = chosen_changes("one-process", "mps", "cuda-graphs", "pinned-copies")


def worker(layers, sample):
    return Model(on_gpu(nn.Sequential(*layers)), sample.half(), CHANGES, "one-process" in CHANGES)


def upscaler():
    body = [layer for _ in range(14) for layer in (nn.Conv2d(64, 64, 3, padding=1), nn.LeakyReLU())]
    layers = [nn.Conv2d(3, 64, 5, padding=2), *body, nn.Conv2d(64, 12, 3, padding=1), nn.PixelShuffle(2)]
    return worker(layers, torch.rand(1, 3, 270, 480))


def sound_cleaner():
    body = [layer for depth in range(16)
            for layer in (nn.Conv1d(128, 128, 3, padding=2 ** (depth % 4), dilation=2 ** (depth % 4)),
                          nn.GroupNorm(2, 128), nn.GELU())]
    return worker([nn.Conv1d(1, 128, 16, stride=8), *body, nn.Conv1d(128, 8, 1)], torch.randn(4, 1, 16000))


def ranker():
    body = [layer for _ in range(8) for layer in (nn.Linear(1024, 1024), nn.LayerNorm(1024), nn.ReLU())]
    return worker([nn.Linear(64, 1024), *body, nn.Linear(1024, 1)], torch.randn(4096, 64))


if __name__ == "__main__":
    run_apart([upscaler, sound_cleaner, ranker], "one-process" not in CHANGES)
