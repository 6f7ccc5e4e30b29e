"""The GPU metrics of Nsight Systems exports, as counters."""

import json
from pathlib import Path
from typing import Any

import foreign
from foreign import query
from harness import ROOT, Case

# The first kernels of the demo's two models, from nsys 2025.3 on an H100, with eight of the metrics.
REAL = ROOT / "tests/fixtures/nsys-metrics.sqlite"
ZERO_NS, US = 1_000_000, 1000
NAMES = {"sm_active": ["SMs Active"], "warps": ["Compute Warps in Flight"], "tensor": ["Tensor Active"],
         "dram": ["DRAM Read Bandwidth", "DRAM Write Bandwidth"]}
Samples = list[tuple[int, int, dict[str, Any]]]


def tables(samples: Samples, prefix: str = "GPU") -> dict[str, Any]:
    """Each sample is the system's number of a GPU, its microseconds from the first event, and its values."""
    ids = {key: number for number, key in enumerate({(gpu, name): 0 for gpu, _, values in samples for name in values})}
    return {
        f"TARGET_INFO_{prefix}_METRICS": ("typeId metricId metricName",
                                          [(1 << 48 | gpu, number, name) for (gpu, name), number in ids.items()]),
        f"{prefix}_METRICS": ("timestamp typeId metricId value", [
            (ZERO_NS + at * US, 1 << 48 | gpu, ids[gpu, name], value) for gpu, at, values in samples
            for name, value in values.items()])}


def steady(gpu: int, **values: Any) -> Samples:
    return [(gpu, at, {name.replace("_", " "): value for name, value in values.items()})
            for at in range(-500, 1500, 100)]


class Metrics(Case):
    def convert(self, source: Path, *options: str) -> Path:
        self.dstop("export", source, "-f", "-o", "out.db", *options)
        return Path(self.tmp / "out.db")

    def counters(self, more: dict[str, Any], *options: str, base: Any = None) -> Any:
        source = self.tmp / "run.sqlite"
        source.unlink(missing_ok=True)
        foreign.write_nsys(source, {**(foreign.nsys_tables() if base is None else base), **more})
        return query(self.convert(source, *options),
                     "SELECT meter, time_ns / 1000, (time_ns + duration_ns) / 1000, value FROM samples ORDER BY 1, 2")

    def test_a_real_export_keeps_its_means(self) -> None:
        path = self.convert(REAL)
        (first, last), = query(REAL, "SELECT min(c.start), max(k.end) FROM CUPTI_ACTIVITY_KIND_RUNTIME c, "
                                     "CUPTI_ACTIVITY_KIND_KERNEL k")
        for word, names in NAMES.items():
            wanted = sum(query(REAL, "SELECT avg(value) FROM GPU_METRICS JOIN TARGET_INFO_GPU_METRICS USING (metricId) "
                                     f"WHERE metricName = '{name} [Throughput %]' "
                                     f"AND timestamp + 50000 BETWEEN {first} AND {last}")[0][0] for name in names)
            (mean, read_ns), = query(path, "SELECT sum(value * duration_ns) / sum(duration_ns), sum(duration_ns) "
                                           f"FROM samples WHERE meter = 'gpu.{word}'")
            self.assertAlmostEqual(mean, wanted, delta=0.5)
            self.assertEqual(read_ns, last - first)

    def test_a_real_sample_begins_at_its_timestamp(self) -> None:
        """The first kernel fills the GPU, so the sample in which it starts is as full as the part that it covers."""
        (value, covered), = query(self.convert(REAL), """
            SELECT value, (time_ns + duration_ns - first) / 1000.0
            FROM samples, (SELECT min(start_ns) AS first FROM kernels)
            WHERE meter = 'gpu.sm_active' AND first BETWEEN time_ns AND time_ns + duration_ns""")
        self.assertTrue(10 < value < 90)
        self.assertAlmostEqual(value, covered, delta=5)

    def test_gaps_and_impossible_values_are_unknown(self) -> None:
        values = {-200: 10, -100: 10, 0: 10, 100: 20, 400: 20, 500: -7, 600: 4000, 700: None, 800: 101, 1000: 5}
        self.assertEqual(self.counters(tables([(2, at, {"SM Active": value}) for at, value in values.items()])),
                         [("gpu2.sm_active", 0, 100, 10), ("gpu2.sm_active", 100, 200, 20),
                          ("gpu2.sm_active", 400, 500, 20), ("gpu2.sm_active", 800, 900, 100)])

    def test_only_shares_count_and_bandwidth_needs_both_halves(self) -> None:
        samples = steady(2, **{"Compute Warps in Flight [Avg]": 3, "Compute Warps In Flight [Throughput %]": 30,
                               "Tensor Active / FP16 Active": 9, "DRAM Read Throughput": 50,
                               "DRAM Write Throughput": 20})
        self.assertEqual(self.counters(tables(samples + steady(3, DRAM_Read_Bandwidth=50))),
                         [("gpu2.dram", 0, 1000, 70), ("gpu2.warps", 0, 1000, 30)])

    def test_each_gpu_has_its_own_under_the_number_that_the_program_used(self) -> None:
        base = foreign.nsys_tables()
        base["TARGET_INFO_CUDA_DEVICE"] = ("gpuId cudaId pid", [(2, 0, 10), (2, 0, 20)])
        samples = steady(0, SMs_Active=1) + steady(2, SMs_Active=2) + steady(3, SMs_Active=3)
        self.assertEqual(self.counters(tables(samples), base=base),
                         [("gpu.sm_active", 0, 1000, 2), ("gpu1.sm_active", 0, 1000, 1),
                          ("gpu3.sm_active", 0, 1000, 3)])
        self.assertEqual([gpu["id"] for gpu in self.report("run.sqlite")["gpus"]], [0])

    def test_an_older_export_has_them_as_json(self) -> None:
        samples = steady(3, SM_Active="40", Tensor_Active=5, DRAM_Read_Throughput="1", DRAM_Write_Throughput="2")
        rows = [(ZERO_NS + at * US, 1 << 48 | gpu, json.dumps(values)) for gpu, at, values in samples]
        rows += [(0, 0, '{"SM":' + "[" * 100_000), (0, 0, None), (0, 9, '{"Queue":"4"}')]
        self.assertEqual(self.counters({"GENERIC_EVENTS": ("rawTimestamp typeId data", rows)}),
                         [("gpu3.dram", 0, 1000, 3), ("gpu3.sm_active", 0, 1000, 40), ("gpu3.tensor", 0, 1000, 5)])

    def test_an_export_with_both_forms_counts_once_also_in_a_part(self) -> None:
        self.assertEqual(self.counters(foreign.nsys_metrics()), [("gpu3.sm_active", 0, 500, 40)])
        self.assertEqual(self.counters(foreign.nsys_metrics(), "--from", "100us"), [("gpu3.sm_active", -100, 400, 40)])

    def test_a_jetson_has_its_bandwidth_among_the_boards_metrics_and_needs_no_kernels(self) -> None:
        board = tables(steady(7, DRAM_Read_Throughput=30, DRAM_Write_Throughput=5, GPU_Read_Throughput=20), "SOC")
        bare = {"StringIds": ("id value", [])}
        self.assertEqual(self.counters({**tables(steady(0, SMs_Active=60)), **board}, base=bare),
                         [("gpu.dram", 0, 1900, 35), ("gpu.sm_active", 0, 1900, 60)])
        self.assertRegex(self.dstop("show", "run.sqlite").stdout, r"(?s)all 1.90 ms +.\S{40}.*SMs active +60%")
