"""An ordinary PyTorch program: a parent forks two workers, each with a model and NVTX ranges.

It prints `ready` when both are warm. SIGUSR1 forks one more worker, which prints `late worker ok`
once it has used CUDA. It ends after --seconds, or on SIGTERM.
"""

import argparse
import multiprocessing
import signal
import time

import torch
import torchvision

FPS = 30


def worker(name, warm, stop):
    torch.set_num_threads(1)
    model = getattr(torchvision.models, name)().eval().cuda()
    image = torch.rand(8, 3, 224, 224).pin_memory()
    frame = 0
    with torch.no_grad():
        while not stop.is_set():
            began = time.monotonic()
            with torch.cuda.nvtx.range(f"frame {frame}"):
                with torch.cuda.nvtx.range("upload"):
                    batch = image.cuda(non_blocking=True)
                with torch.cuda.nvtx.range(name):
                    scores = model(batch)
                with torch.cuda.nvtx.range("download"):
                    scores.argmax(1).cpu()
            frame += 1
            if frame == 3:
                warm.release()
            time.sleep(max(0, 1 / FPS - (time.monotonic() - began)))


def late_worker():
    print("late worker ok" if torch.ones(4, device="cuda").sum().item() == 4 else "wrong", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    seconds = parser.parse_args().seconds
    context = multiprocessing.get_context("fork")
    warm, stop = context.Semaphore(0), context.Event()
    workers = [context.Process(target=worker, args=(name, warm, stop))
               for name in ("resnet50", "mobilenet_v3_small")]
    for process in workers:
        process.start()
    signals = {signal.SIGUSR1, signal.SIGTERM}
    asked = []
    for number in signals:
        signal.signal(number, lambda number, frame: asked.append(number))
    for _ in workers:
        warm.acquire()
    print("ready", flush=True)
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and signal.SIGTERM not in asked:
        time.sleep(0.05)
        if signal.SIGUSR1 in asked:
            asked.remove(signal.SIGUSR1)
            workers.append(context.Process(target=late_worker))
            workers[-1].start()
    stop.set()
    for process in workers:
        process.join()
    return int(any(process.exitcode for process in workers))


if __name__ == "__main__":
    raise SystemExit(main())
