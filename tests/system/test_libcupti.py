"""Which libcupti a process gets, and Tegra's rule."""

import os

from boards import PROBE, Isolated, rows


class Choosing(Isolated):
    def choose(self, pid, driver=13000, *wanted, **env):
        return tuple(rows(self.call(PROBE, "libcupti", pid, driver, *wanted, **env), "libcupti")[0])

    def test_a_mapped_copy_beats_everything(self):
        mapped, other = self.library("a/libcupti-ae79a72e.so.11.6"), self.library("b/libcupti.so.13")
        [pid] = self.pose(f"map:{mapped}", LD_LIBRARY_PATH=str(other.parent))
        mapped.unlink()
        self.assertEqual(self.choose(pid, 13000, other), ("loaded", str(mapped)))

    def test_the_order_of_the_search(self):
        site = "env/lib/python3.10/site-packages/nvidia"
        runtime = self.library("app/nvidia/cuda_runtime/lib/libcudart.so.12")
        order = [self.library(path) for path in
                 ("app/nvidia/cuda_cupti/lib/libcupti.so.12", "first/libcupti.so.12",
                  "second/libcupti.so.13", f"{site}/cu13/lib/libcupti.so.13", "ours/libcupti.so.13")]
        [pid] = self.pose(f"map:{runtime}", VIRTUAL_ENV=str(self.tmp / "env"),
                          LD_LIBRARY_PATH=f"/none::{self.tmp}/first/:{self.tmp}/second")
        for expected in order:
            choice, path = self.choose(pid, LD_LIBRARY_PATH=str(self.tmp / "ours"))
            self.assertEqual((choice, os.path.normpath(path)), ("inside", str(expected)))
            expected.unlink()
        self.assertEqual(self.choose(pid, 12060)[0], "missing")
        self.assertIn("sudo apt install cuda-cupti-12-6", self.choose(pid, 12060)[1])

    def test_the_major_version_must_fit_the_driver(self):
        twelve, thirteen = self.library("lib/libcupti.so.12"), self.library("lib/libcupti.so.13")
        driver = self.library("lib/libcuda.so.570.86.10")
        [pid] = self.pose(f"map:{driver}", LD_LIBRARY_PATH=str(twelve.parent))
        self.assertEqual(self.choose(pid, 13020), ("inside", str(thirteen)))
        self.assertEqual(self.choose(pid, 12020), ("inside", str(twelve)))
        self.assertEqual(self.choose(pid, 0), ("inside", str(twelve)))
        self.assertIn("too new for a CUDA 11 driver", self.choose(pid, 11040)[1])

    def test_what_is_not_a_library_for_this_machine_is_passed_over(self):
        foreign = self.library("lib/libcupti.so.13")
        foreign.write_bytes(foreign.read_bytes()[:18] + b"\x08\0" + bytes(100))
        os.mkfifo(self.tmp / "lib" / "libcupti.so.12")
        (self.tmp / "lib" / "libcupti.so.11.4").symlink_to("libcupti.so.11.4")
        [pid] = self.pose(LD_LIBRARY_PATH=str(foreign.parent))
        self.assertEqual(self.choose(pid)[0], "missing")
        self.assertIn("is not a shared library for this machine", self.choose(pid, 0, foreign)[1])

    def test_links_are_followed_inside_the_process_root(self):
        self.library("root/opt/toolkit/targets/aarch64-linux/lib/libcupti.so.2024.3.2")
        root = self.tmp / "root"
        (root / "usr/local").mkdir(parents=True)
        (root / "usr/local/cuda").symlink_to("/../opt/toolkit")
        (root / "opt/toolkit/lib64").symlink_to("targets/aarch64-linux/lib")
        (root / "opt/toolkit/lib64/libcupti.so.12").symlink_to("libcupti.so.2024.3.2")
        [pid] = self.pose(f"root:{root}")
        self.assertEqual(self.choose(pid), ("inside", "/usr/local/cuda/lib64/libcupti.so.12"))

    def test_the_toolkit_of_the_driver_is_preferred(self):
        for minor in (2, 6, 9):
            self.library(f"root/usr/local/cuda-12.{minor}/lib64/libcupti.so.12")
        [pid] = self.pose(f"root:{self.tmp}/root")
        self.assertEqual(self.choose(pid, 12060)[1], "/usr/local/cuda-12.6/lib64/libcupti.so.12")

    def test_ours_is_lent_where_it_cannot_be_seen_or_read(self):
        ours = self.library("ours/libcupti.so.13")
        (self.tmp / "empty").mkdir()
        [contained], [other_user] = self.pose(f"root:{self.tmp}/empty"), self.pose("user:65534")
        self.assertEqual(self.choose(contained, LD_LIBRARY_PATH=str(ours.parent)),
                         ("lent", str(ours)))
        self.assertEqual(self.choose(other_user, 0, ours), ("inside", str(ours)))
        ours.parent.chmod(0o700)
        self.assertEqual(self.choose(other_user, 0, ours), ("lent", str(ours)))

    def test_on_a_jetson_the_process_must_be_root(self):
        self.board("jetpack6-orin")
        cupti = f"map:{self.library('lib/libcupti.so.12')}"
        tegra = [self.cuda[0], "hold:/dev/nvgpu/igpu0/ctrl", cupti]
        self.assertEqual(self.choose(self.pose(*tegra)[0], 12060)[0], "loaded")
        choice, text = self.choose(self.pose(*tegra, "user:1000")[0], 12060)
        self.assertEqual(choice, "forbidden")
        self.assertRegex(text, "sudo dstop alone is not enough. Restart the pipeline with sudo")
        with self.subTest("a card in an IGX"):
            self.assertEqual(self.choose(self.pose(*self.cuda, cupti, "user:1000")[0])[0], "loaded")

    def test_a_container_without_the_release_file_is_still_a_jetson(self):
        [pid] = self.pose(self.cuda[0], "hold:/dev/nvgpu/igpu0/ctrl", "user:1000")
        self.assertEqual(self.choose(pid, 11040)[0], "forbidden")

    def test_cuda_13_accepts_the_group_of_the_profiling_devices(self):
        self.board("thor")
        for name in ("dbg", "prof", "prof-ctx", "prof-dev"):
            node = self.tmp / "dev/nvgpu/igpu0" / name
            node.touch()
            node.chmod(0o660)
            os.chown(node, 0, 977)
        thirteen, twelve = self.library("lib/libcupti.so.13"), self.library("lib/libcupti.so.12")
        [member], [outsider] = (self.pose(*self.cuda, f"user:1000:{group}") for group in (977, 44))
        self.assertEqual(self.choose(member, 13000, thirteen)[0], "inside")
        self.assertEqual(self.choose(member, 13000, twelve)[0], "forbidden")
        self.assertIn("usermod -aG debug", self.choose(outsider, 13000, thirteen)[1])
