"""Plays an Orin's hardware for tests/fakes/orin.c. Entries and records are laid out as nvgpu's and
nvidia-oot's sources have them, the latter after the longer common header of a real-time kernel.

As a program it stands in for gst-launch-1.0, on an Orin Nano, which has a VIC and no encoder."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
import threading
import time
from pathlib import Path

REQUEST, ACK, SAVED, RESTORING, START, ACK_IDLE, RESET = 0x01, 0x02, 0x03, 0x04, 0x05, 0x0A, 0xFE
DECODER, ENCODER, VIC, JPEG, DLA0, DLA1 = 0xF0, 0x21, 0x5D, 0xC0, 0xF3, 0xF4
SYSTEMS = {"tegra": 60000, "nvdla_ftrace": 60002}
COMMON = [("unsigned short common_type", 0, 2), ("unsigned char common_flags", 2, 1),
          ("unsigned char common_preempt_count", 3, 1), ("int common_pid", 4, 4),
          ("unsigned char common_preempt_lazy_count", 8, 1)]
EVENTS = {
    "job_submit": [("struct device * dev", 16, 8), ("u32 class_id", 24, 4), ("u32 job_id", 28, 4),
                   ("u32 num_fences", 32, 4), ("u64 hw_timestamp", 40, 8)],
    "job_timestamps": [("u32 job_id", 12, 4), ("u64 begin", 16, 8), ("u64 end", 24, 8)],
}


def install(root: Path) -> None:
    """Adds the devices and the tracepoints to a board's tree."""
    (root / "dev/nvgpu/igpu0").mkdir(parents=True)
    for name in ("dev/nvgpu/igpu0/ctxsw", "dev/nvgpu/igpu0/ctrl", "jobs"):
        (root / name).touch()
    for system, first in SYSTEMS.items():
        for number, (event, fields) in enumerate(EVENTS.items(), first):
            folder = root / "sys/kernel/tracing/events" / system / event
            folder.mkdir(parents=True)
            lines = [f"\tfield:{name};\toffset:{at};\tsize:{size};\tsigned:0;\n" for name, at, size in COMMON + fields]
            (folder / "format").write_text(f"name: {event}\nID: {number}\nformat:\n{''.join(lines)}")


class Hardware:
    def __init__(self, root: Path, library: str) -> None:
        self.root = root
        self.fake = ctypes.CDLL(library)
        self.fake.fake_orin_gpu_time.argtypes = [ctypes.c_int64]
        self.fake.fake_orin_gpu_time.restype = self.fake.fake_orin_ticks.restype = ctypes.c_uint64
        self.sequence = 0

    def append(self, name: str, data: bytes) -> None:
        with (self.root / name).open("ab", buffering=0) as file:
            file.write(data)

    def entries(self, *entries: tuple[int, int, int, int]) -> None:
        """Each is a tag, a context, a pid and a time."""
        data = b""
        for tag, context, pid, time_ns in entries:
            data += struct.pack("<BBHIQQ", tag, 0, self.sequence & 0xFFFF, context, pid,
                                self.fake.fake_orin_gpu_time(time_ns))
            self.sequence += 1
        self.append("dev/nvgpu/igpu0/ctxsw", data)

    def ticks(self) -> int:
        return int(self.fake.fake_orin_ticks())

    def sample(self, pid: int, tid: int, raw: bytes) -> None:
        raw += bytes(-(len(raw) + 4) % 8)
        body = struct.pack("<IIQQI", pid, tid, time.monotonic_ns(), 0, len(raw)) + raw + bytes(8)
        self.append("jobs", struct.pack("<IHH", 9, 0, 8 + len(body)) + body)

    def submit(self, engine: int, job: int, system: str = "tegra") -> None:
        tid = threading.get_native_id()
        self.sample(os.getpid(), tid,
                    struct.pack("<HxxiB7xQIII4xQ", SYSTEMS[system], tid, 1, 1 << 63, engine, job, 1, self.ticks()))

    def finish(self, job: int, begin: int, end: int, system: str = "tegra") -> None:
        """A thread of the kernel tells of this."""
        self.sample(2, 2, struct.pack("<HxxiB3xIQQ", SYSTEMS[system] + 1, 2, 1, job, begin, end))

    def lose(self, count: int) -> None:
        self.append("jobs", struct.pack("<IHHQQIIQ", 2, 0, 40, 0, count, 0, 0, time.monotonic_ns()))

    def run(self, engine: int, job: int, seconds: float, system: str = "tegra") -> None:
        self.submit(engine, job, system)
        begin = self.ticks()
        time.sleep(seconds)
        self.finish(job, begin, self.ticks(), system)


if __name__ == "__main__":
    hardware = Hardware(Path(os.environ["DSTOP_BOARD_ROOT"]), os.environ["LD_PRELOAD"])
    if "nvv4l2h264enc" in sys.argv:
        sys.exit("no element nvv4l2h264enc")
    for job in range(30):
        hardware.run(VIC, job, 0.002)
