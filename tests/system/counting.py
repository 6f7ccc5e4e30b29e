"""Reads the hardware counters' lanes from a capture, and finds their helper process."""

from pathlib import Path

from harness import wait_for
from recording import rows

KEYS = ["gpu.dram", "gpu.sm_active", "gpu.tensor", "gpu.warps"]


def slices(capture, key, kind):
    """(start, end, arg) of a counter's slices of that kind."""
    return rows(capture, """SELECT start + base_ns - zero_ns, start + length + base_ns - zero_ns, arg
        FROM raw_slice s JOIN raw_lane l ON l.id = s.lane JOIN raw_meter m ON m.id = l.owner
        JOIN raw_text t ON t.id = m.key JOIN raw_label b ON b.id = s.label, raw_capture
        WHERE l.kind = 8 AND t.value = ? AND b.kind = ? ORDER BY 1""", key, kind)


def readings(capture, key="gpu.sm_active"):
    return slices(capture, key, 21)


def losses(capture, key="gpu.sm_active"):
    return slices(capture, key, 39)


def mean_percent(capture, key):
    taken = readings(capture, key)
    return sum((end - start) * value for start, end, value in taken) / sum(end - start for start, end, _ in taken) / 10


def helper_of(dstop):
    def find():
        children = Path(f"/proc/{dstop.pid}/task/{dstop.pid}/children").read_text().split()
        return [int(pid) for pid in children if Path(f"/proc/{pid}/comm").read_text() == "dstop-counters\n"]
    return wait_for(find, "the helper")[0]
