"""The meters on fake boards and a fake NVML, their warnings, and GPU users that are not traced."""

import json
import os
import re
import subprocess
from pathlib import Path

from boards import FAKE_NVML, NOBODY, PROBE, Isolated, lay_out, rows
from harness import ROOT, SANITIZED
from recording import Recording

UUID0, UUID1 = (f"0123ABCD00000000000000000000000{index}" for index in range(2))
GPU6 = "sys/class/devfreq/17000000.gpu"


class Sampled(Isolated):
    def sample(self, *trace, under=(), samples=3, **env):
        """Samples until the CPU's load has been read so often."""
        probe = self.inside(*under, self.public(PROBE) if under else PROBE, "meters", *trace, **env)
        while int(probe.stdout.readline().split("\t")[1]) < samples:
            pass
        probe.stdin.close()
        output = probe.stdout.read()
        self.assertEqual(probe.wait(), 0)
        meters = rows(output, "meter")
        self.names = {key: name for key, name, _, _ in meters}
        self.values = {key: value.strip() for key, _, value, _ in meters if value}
        self.absent = {key: reason for key, _, _, reason in meters if reason}
        self.warnings = dict(rows(output, "warning"))
        self.assertEqual(sorted([*self.values, *self.absent]), sorted(row[0] for row in meters))
        self.assertRegex(self.values.pop("cpu.load"), r"^[\d.]+ %$")
        self.memory = self.values.pop("memory.used", None)


class Boards(Sampled):
    def test_jetpack_5_orin(self):
        self.board("jetpack5-orin")
        self.sample()
        self.assertEqual(self.values, {
            "gpu.load": "73.4 %", "gpu.clock": "1300.5 MHz", "gpu.clock_limit": "1300.5 MHz",
            "memory.load": "25 %", "memory.clock": "3199 MHz", "dla.active": "1", "dla1.active": "0",
            "cpu.temperature": "51.25 °C", "board.temperature": "53 °C", "power.mode": "0",
            "power.vdd_gpu_soc": "12.4 W", "power.vddq_vdd2_1v8ao": "1.5 W"})
        self.assertEqual(self.absent["gpu.temperature"], "the sensor is offline")
        self.assertIn("has none", self.absent["decoder.load"])
        self.assertEqual(self.memory, "3072 MiB")
        self.assertEqual(self.warnings, {})

    def test_jetpack_6_orin_is_held_by_its_power_mode(self):
        self.board("jetpack6-orin")
        self.sample(**FAKE_NVML)
        self.assertEqual(self.values, {
            "gpu.load": "99.5 %", "gpu.clock": "612 MHz", "gpu.clock_limit": "612 MHz",
            "gpu.held_by_heat": "0", "memory.load": "50 %", "memory.clock": "2133 MHz",
            "dla.active": "0", "decoder.load": "87 %", "encoder.load": "0 %", "vic.load": "21.5 %",
            "gpu.temperature": "47.25 °C", "cpu.temperature": "48.5 °C", "power.vdd_in": "14.2 W",
            "power.mode": "2", "power.overcurrent": "0"})
        self.assertEqual(list(self.warnings), ["gpu-clock-power"])
        self.assertRegex(self.warnings["gpu-clock-power"], "612 of 918 MHz.*2 is 15W.*nvpmodel")

    def test_thor_takes_its_load_from_nvml_and_its_clock_from_sysfs(self):
        self.board("thor")
        self.sample(**FAKE_NVML)
        for key, value in {"gpu.load": "70 %", "gpu.clock": "315 MHz", "decoder.load": "12 %",
                           "memory.load": "25 %", "memory.clock": "4266 MHz", "gpu.temperature": "40.5 °C",
                           "power.vdd_gpu": "3 W"}.items():
            self.assertEqual(self.values[key], value)
        self.assertEqual(self.names["power.mode"], "Power mode (1 is 120W)")
        self.assertIn("dla.active", self.absent)
        self.assertEqual(self.warnings, {})

    def test_heat_and_a_busy_decoder_beside_an_idle_gpu(self):
        board = self.board("jetpack6-orin")
        (board / "sys/devices/virtual/thermal/cooling_device2/cur_state").write_text("4\n")
        (board / GPU6 / "device/load").write_text("60\n")
        self.sample()
        self.assertEqual(list(self.warnings), ["gpu-clock-heat", "other-engine-busy"])
        self.assertRegex(self.warnings["other-engine-busy"], "only 6%.*decoder was busy 87%")

    def test_unreadable_and_senseless_files_are_absent_not_zero(self):
        board = self.board("jetpack6-orin")
        (board / "sys/kernel/debug").chmod(0o700)
        (board / "sys/class/hwmon/hwmon1/curr1_input").chmod(0o400)
        (board / GPU6 / "device/load").write_text("4294967295\n")
        (board / GPU6 / "cur_freq").write_text("\x1b[2J\n")
        (board / "var/lib/nvpmodel/status").write_text("")
        (board / "proc/meminfo").write_text("MemTotal: 8388608 kB\nMemFree: 1 kB\n")
        sensor = board / "sys/devices/virtual/thermal/thermal_zone1/temp"
        sensor.unlink()
        sensor.mkdir()
        self.sample(under=NOBODY)
        for key in ("memory.load", "decoder.load", "power.vdd_in"):
            self.assertIn("sudo", self.absent[key])
        for key in ("gpu.load", "gpu.clock", "power.mode", "gpu.temperature", "memory.used"):
            self.assertIn(key, self.absent)
        self.assertEqual(self.values["cpu.temperature"], "48.5 °C")
        self.assertEqual(self.warnings, {})


class Nvml(Sampled):
    def test_two_gpus(self):
        self.sample(**FAKE_NVML, FAKE_NVML_GPUS="2")
        for key, value in {"gpu.load": "70 %", "gpu1.load": "71 %", "memory1.load": "31 %",
                           "gpu.clock": "1001 MHz", "gpu.power": "123.5 W",
                           "gpu1.temperature": "62 °C", "gpu.memory": "5120 MiB", "gpu1.memory": "6144 MiB"}.items():
            self.assertEqual(self.values[key], value)
        self.assertEqual(self.absent["encoder.load"], "NVML does not give it: Not Supported")
        self.assertNotIn("dla.active", self.names)

    def test_only_the_traced_gpu_is_judged(self):
        held = dict(FAKE_NVML, FAKE_NVML_GPUS="2", FAKE_NVML_HELD="0x4")
        self.sample(UUID0, **held)
        self.assertIn("1001 of 1980 MHz", self.warnings["gpu-clock-power"])
        self.sample(UUID1, **held)
        self.assertEqual(self.warnings, {})

    def test_no_driver(self):
        self.sample()
        self.assertEqual(self.values, {})
        self.assertIn("no NVIDIA driver", self.absent["gpu.load"])

    def test_a_driver_that_hangs_holds_nothing_up(self):
        self.assertRegex(self.call(PROBE, "meters", **FAKE_NVML, FAKE_NVML_HANG="1"),
                         "no-meters\t.*had not answered")


class ProcessMemory(Sampled):
    def test_gpu_memory_is_of_the_process_that_nvml_names(self):
        [ours] = self.pose(*self.cuda)
        self.sample(UUID0, ours, **FAKE_NVML, FAKE_NVML_GPUS="2", FAKE_NVML_PIDS0=str(ours), FAKE_NVML_PIDS1=str(ours))
        self.assertEqual(self.values["process.gpu_memory"], "600 MiB")

    def test_a_pid_of_another_namespace_or_a_driver_that_does_not_tell_gives_no_figure(self):
        [ours], [bystander] = self.pose(*self.cuda), self.pose()
        self.sample(UUID0, bystander, **FAKE_NVML, FAKE_NVML_PIDS0=str(bystander))
        self.assertNotIn("process.gpu_memory", self.names)
        self.sample(UUID0, ours, **FAKE_NVML, FAKE_NVML_PIDS0=str(ours), FAKE_NVML_INTEGRATED="1")
        self.assertNotIn("process.gpu_memory", self.names)
        self.assertIn("gpu.memory", self.absent)
        self.assertIn("process.memory", self.values)


class Recorded(Recording):
    def test_a_process_that_grows_is_in_every_format(self):
        target = self.ready(*self.plain_python("""
            import sys
            print("ready", flush=True)
            sys.stdin.readline()
            held = b"x" * (200 << 20)
            sys.stdin.readline()
            """))
        board = lay_out("jetpack6-orin", self.tmp / "board")
        recorder = self.start(SANITIZED, "record", "-p", target.pid, "-d", "10m", stderr=subprocess.PIPE,
                              env={**os.environ, "DSTOP_BOARD_ROOT": str(board)})
        most = f"SELECT max(value) FROM samples WHERE meter = 'process.memory' AND pid = {target.pid}"
        self.await_capture(most)
        self.tell(target, "grow")
        self.await_capture(most.replace("max(value)", "max(value) > 200"))
        path = self.finish(recorder)
        status = (Path("/proc") / str(target.pid) / "status").read_text()
        resident = int(re.search(r"VmRSS:\s*(\d+)", status)[1]) << 10

        report = self.report(path)
        [process] = report["processes"]
        self.assertAlmostEqual(process["memory"]["peak_bytes"], resident, delta=resident / 20)
        self.assertAlmostEqual(process["memory"]["last_bytes"] - process["memory"]["first_bytes"], 200 << 20,
                               delta=10 << 20)
        self.assertIsNone(process["gpu_memory"])
        self.assertEqual(report["memory"], {"gpus": [], "board": {
            "mean_bytes": 3 << 30, "peak_bytes": 3 << 30, "first_bytes": 3 << 30, "last_bytes": 3 << 30,
            "total_bytes": 8 << 30}})
        text = self.dstop("report", path).stdout
        self.assertRegex(text, r"Board +at most 3.00 GiB of 8.00 GiB. That includes the GPU's")
        self.assertRegex(text, rf"{target.pid} .* 2\d\d MiB\n")

        self.dstop("export", path, "-o", "out.csv")
        self.assertRegex((self.tmp / "out.csv").read_text(), rf"(?m)^sample,{target.pid},.*process.memory")
        self.dstop("export", path, "-o", "out.json")
        events = json.loads((self.tmp / "out.json").read_text())["traceEvents"]
        self.assertEqual({event["pid"] for event in events if event["name"] == "process.memory"}, {target.pid})
        self.assertIn(f"memory {target.pid}", self.dstop("show", path, "--view", "info", "--keys", "G").stdout)

    def test_a_capture_with_no_meters_has_no_memory(self):
        path = ROOT / "tests" / "fixtures" / "format1.db"
        report = self.report(path)
        self.assertEqual(report["memory"], {"board": None, "gpus": []})
        self.assertEqual({process["memory"] for process in report["processes"]}, {None})
        self.assertNotIn("Memory in use", self.dstop("report", path).stdout)


class Strangers(Sampled):
    def warning(self, *trace, **env):
        self.sample(*trace, samples=6, **env)
        return self.warnings.get("untraced-gpu-user")

    def test_nvml_tells_which_gpu(self):
        [ours], [stranger], [elsewhere], [server] = (
            self.pose(*self.cuda, f"name:{name}")
            for name in ("ours", "stranger", "elsewhere", "nvidia-cuda-mps-server"))
        nvml = dict(FAKE_NVML, FAKE_NVML_GPUS="2", FAKE_NVML_PIDS0=str(elsewhere))
        self.assertIsNone(self.warning(UUID1, ours, **nvml, FAKE_NVML_PIDS1=f"{ours} {server}"))
        self.assertIn(f"GPU 1 is also open in {stranger} (stranger), not traced",
                      self.warning(UUID1, ours, **nvml, FAKE_NVML_PIDS1=f"{ours} {stranger}"))

    def test_the_hosts_pids_are_counted_and_never_named(self):
        [ours], [bystander] = self.pose(*self.cuda), self.pose()
        self.assertIsNone(self.warning(UUID0, ours, **FAKE_NVML, FAKE_NVML_PIDS0=str(bystander)))
        self.assertIn("at least 1 process that dstop cannot see",
                      self.warning(UUID0, ours, **FAKE_NVML, FAKE_NVML_PIDS0="70001 70002"))

    def test_without_nvml_proc_tells(self):
        tegra = [self.cuda[0], "hold:/dev/nvgpu/igpu0/ctrl"]
        ours, _ = self.pose(*tegra, "fork")
        self.pose(*self.cuda, "name:only-watches")
        self.pose(*tegra, "name:dstop-counters")
        self.assertIsNone(self.warning(UUID0, ours))
        [stranger] = self.pose(*tegra, "name:stranger")
        self.assertIn(f"open in {stranger} (stranger), not", self.warning(UUID0, ours))
