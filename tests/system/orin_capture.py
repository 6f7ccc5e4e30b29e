"""A made-up capture of an Orin: counters, who holds the GPU, and engines' jobs. Times are in milliseconds."""

from threaded import MS, NUMBERS, Capture

COUNTERS = {"sm_active": "SMs active", "warps": "warps", "tensor": "tensor cores", "dram": "memory bandwidth"}
FRAME_MS, FRAMES = 20, 10


class Board(Capture):
    def metered(self, meter: int, lane: str, kind: str, times: tuple[float, float], arg: int = 0,
                **label: int) -> None:
        start, end = (round(time * MS) for time in times)
        self.slices.append({"lane": self.add("lane", kind=NUMBERS["LANE_" + lane], owner=meter, process=None),
                            "label": self.add("label", kind=NUMBERS["SLICE_" + kind], **label),
                            "start": start, "length": end - start, "arg": arg})

    def counter(self, word: str, times: tuple[float, float], arg: int, kind: str = "SAMPLE") -> None:
        meter = self.add("meter", key=self.text("gpu." + word), name=self.text(COUNTERS[word]), unit=self.text("%"),
                         divisor=10, full_scale=1000)
        self.metered(meter, "METER", kind, times, arg)

    def engine(self, key: str, kind: str, times: tuple[float, float], arg: int, **label: int) -> None:
        name = {"gpu.residency": "GPU residency", "decoder.jobs": "decoder", "vic.jobs": "VIC"}[key]
        meter = self.add("meter", key=self.text(key), name=self.text(name), divisor=1)
        self.metered(meter, "ENGINE", kind, times, arg, **label)

    def job(self, key: str, times: tuple[float, float], process: str = "", queued_us: int = 0, **ids: int) -> None:
        link = 0
        for name, number in reversed(ids.items()):
            link = 1 + self.add("argument", next=link, key=self.text(name), number=number)
        self.engine(key, "JOB", times, queued_us, name=self.text(process), arguments=link)


def add_kernels(board: Board, thread: tuple[int, int], frame: int) -> None:
    at = frame * FRAME_MS
    for number, (model, kernel, start, end) in enumerate((("detector", "conv", 6, 13), ("classifier", "gemm", 14, 18))):
        stream = board.add("stream", process=thread[0], context=1, number=13 + number, gpu=board.add("gpu"), kind=2)
        correlation = frame * 4 + number * 2 + 1
        board.slice(thread, "RANGE", at + start - 0.5, at + end + 0.25, model, lane="RANGES")
        board.slice(thread, "CALL", at + start - 0.25, at + start - 0.125, "cudaLaunchKernel", arg=correlation)
        board.slice(thread, "CALL", at + start, at + end + 0.125, "cudaStreamSynchronize", arg=correlation + 1)
        board.slice((thread[0], stream), "KERNEL", at + start, at + end, kernel, arg=correlation, lane="STREAM")


def pipeline(kernels: bool = True) -> Board:
    """In each frame the decoder and the VIC work, then two models. `render` takes the GPU from the first for 2 ms.

    Counters begin with frame 1, are lost in frame 5, and end with frame 8. Frame 6 loses turns and a decoder's job,
    and the VIC is not recorded in frame 0."""
    board = Board(FRAME_MS * FRAMES)
    board.sources = ["RANGES", "ELEMENTS", *(["CALLS", "KERNELS", "COPIES", "MEMSETS"] if kernels else [])]
    source, infer = board.thread(10, "app", 11, "source"), board.thread(10, "app", 12, "infer")
    board.thread(10, "app", 13, "scaler")
    for frame in range(FRAMES):
        at = frame * FRAME_MS
        board.slice(source, "ELEMENT", at, at + 1, "nvdec0", lane="RANGES")
        board.job("decoder.jobs", (at + 1, at + 5), "app", 250, pid=10, tid=11)
        if frame > 0:
            board.job("vic.jobs", (at + 5, at + 9), "app", 100, pid=10, tid=13)
            board.job("vic.jobs", (at + 12, at + 18), "render", 50, pid=77, tid=78)
        if kernels:
            add_kernels(board, infer, frame)
        for start, end, name, pid in ((0, 9, "app", 10), (9, 11, "render", 77), (11, 20, "app", 10)):
            if frame > 0:
                board.engine("gpu.residency", "RESIDENT", (at + start, at + end), pid, name=board.text(name),
                             event=pid + 1)
        for word, busy in zip(COUNTERS, (800, 400, 200, 600)):
            for start, end, value in ((0, 6, 0), (6, 13, busy), (13, 14, 0), (14, 18, busy // 2), (18, 20, 0)):
                if frame not in (0, 5, 9):
                    board.counter(word, (at + start, at + end), value)
    for word in COUNTERS:
        board.counter(word, (100, 120), 200, "SAMPLES_LOST")
    board.engine("gpu.residency", "ENGINE_LOST", (122, 130), 3)
    board.engine("decoder.jobs", "ENGINE_LOST", (120, 128), 1)
    board.engine("vic.jobs", "ENGINE_LOST", (0, 20), 0)
    board.job("decoder.jobs", (190, 191))
    return board
