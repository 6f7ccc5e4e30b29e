"""Two PyTorch models, run in one of several ways until standard input closes.

It prints `ready GAIN`, where GAIN is the untraced throughput against running them in turn.
Each kernel has a grid of four blocks, so the GPU has room for both models.
"""

import sys
import threading
import time

import torch

NAMES = ("detector", "classifier")
WIDTH = 1 << 18


class Model:
    def __init__(self, name):
        self.name = name
        layers = [layer for _ in range(6)
                  for layer in (torch.nn.LayerNorm(WIDTH), torch.nn.Softmax(dim=1))]
        self.net = torch.nn.Sequential(*layers).cuda().requires_grad_(False)
        self.input = torch.randn(4, WIDTH, device="cuda")
        self.stream = torch.cuda.Stream()
        self.graph = torch.cuda.CUDAGraph()
        self.frames = 0
        self.net(self.input)[0, 0].item()

    def capture(self):
        with torch.cuda.graph(self.graph):
            self.net(self.input)


def on_default_stream(models):
    for model in models:
        with torch.cuda.nvtx.range(model.name):
            model.net(model.input)
            torch.cuda.current_stream().synchronize()


def item_after_each(models):
    for model in models:
        with torch.cuda.nvtx.range(model.name):
            model.net(model.input)[0, 0].item()


def item_on_own_streams(models):
    for model in models:
        with torch.cuda.stream(model.stream):
            item_after_each([model])


def graphs(models):
    for model in models:
        with torch.cuda.stream(model.stream), torch.cuda.nvtx.range(model.name):
            model.graph.replay()
    torch.cuda.synchronize()


# The frame, and whether each model has a thread of its own.
WAYS = {"threads": (on_default_stream, True), "item": (item_after_each, False),
        "item-streams": (item_on_own_streams, False), "graphs": (graphs, False)}


def run(way, models, until):
    """Runs frames while until() blocks, and gives each model's frames a second."""
    frame, threaded = WAYS[way]
    stop = threading.Event()

    def loop(own):
        while not stop.is_set():
            frame(own)
            for model in own:
                model.frames += 1

    for model in models:
        model.frames = 0
    threads = [threading.Thread(target=loop, args=(own,))
               for own in ([[model] for model in models] if threaded else [models])]
    began = time.monotonic()
    for thread in threads:
        thread.start()
    until()
    stop.set()
    for thread in threads:
        thread.join()
    return [model.frames / (time.monotonic() - began) for model in models]


def main():
    way = sys.argv[1]
    models = [Model(name) for name in NAMES]
    for model in models if way == "graphs" else []:
        model.capture()

    def measure(chosen):
        return run(way, chosen, lambda: time.sleep(0.3))

    measure(models)
    alone = [measure([model])[0] for model in models]
    gain = sum(both / one for both, one in zip(measure(models), alone))
    run(way, models, lambda: (print(f"ready {gain:.2f}", flush=True), sys.stdin.read()))


if __name__ == "__main__":
    main()
