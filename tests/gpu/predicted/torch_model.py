"""A PyTorch network from host input to host output, with or without a stream, a graph and pinned memory."""

import torch

torch.set_num_threads(1)


def on_gpu(network):
    return network.eval().requires_grad_(False).cuda().half()


class Model:
    def __init__(self, forward, sample, changes, own_stream):
        self.forward = forward
        self.pinned = "pinned-copies" in changes
        self.host_input = sample.pin_memory() if self.pinned else sample
        self.stream = torch.cuda.Stream() if own_stream else torch.cuda.default_stream()
        self.graph = None
        self.input = sample.cuda()
        self.output = forward(self.input)
        self.host_output = self.output.cpu().pin_memory() if self.pinned else None
        torch.cuda.synchronize()
        if "cuda-graphs" in changes:
            self.capture()

    def capture(self):
        # Graphs that are captured on one stream share cuBLAS's workspace.
        side = torch.cuda.Stream()
        with torch.cuda.stream(side):
            self.forward(self.input)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=side):
            self.output = self.forward(self.input)

    def launch(self):
        with torch.cuda.stream(self.stream):
            self.input.copy_(self.host_input, non_blocking=self.pinned)
            if self.graph:
                self.graph.replay()
            else:
                self.output = self.forward(self.input)

    def result(self):
        with torch.cuda.stream(self.stream):
            if not self.pinned:
                return self.output.cpu()
            self.host_output.copy_(self.output, non_blocking=True)
        self.stream.synchronize()
        return self.host_output

    def __call__(self):
        self.launch()
        return self.result()
