"""GPU time is charged to the range or element that launched it. Needs `make gstreamer-bundle`."""

import os
import unittest

from harness import BUILD, Case

MS = 1_000_000
BUNDLE = BUILD / "tests" / "gstreamer"


class GpuStages(Case):
    def record(self, *command, **options):
        target = self.start(*command, **options)
        self.assertEqual(target.stdout.readline(), "flowing\n")
        self.dstop("record", "-p", target.pid, "-d", "1500ms", "-o", "stages.db")
        self.assertIsNone(target.poll())
        found = self.report("stages.db")
        self.stages = {stage["name"]: stage for stage in found["stages"]}
        for stage in found["stages"]:
            print({key: stage[key] for key in ("name", "count", "median_ns", "gpu_ns")})
        print(found["bottleneck"]["sentence"])
        return found["bottleneck"]["name"]

    def assert_launches(self, name, length_ms):
        self.assertAlmostEqual(self.stages[name]["gpu_ns"] / self.stages[name]["count"] / MS,
                               length_ms, delta=0.07 * length_ms, msg=self.stages[name])

    def test_a_short_range_shows_its_own_time_and_its_kernels(self):
        self.assertEqual(self.record(BUILD / "tests" / "stages-ranges", "launch"), "launch")
        self.assertLess(self.stages["launch"]["median_ns"], 0.3 * MS)
        self.assert_launches("launch", 10)
        self.assert_launches("collect", 0)

    @unittest.skipUnless(BUNDLE.is_dir(), "run make gstreamer-bundle first")
    def test_kernels_are_charged_to_their_element(self):
        environment = dict(os.environ, LD_LIBRARY_PATH=BUNDLE / "lib", GST_REGISTRY_FORK="no",
                           GST_PLUGIN_SYSTEM_PATH=BUNDLE / "plugins",
                           GST_PLUGIN_PATH=BUILD / "tests" / "stages",
                           GST_REGISTRY=self.tmp / "registry.bin")
        pipeline = ("fakesrc ! identity name=before ! work name=scale gpu=1000 sync=1 ! "
                    "work name=infer room=2 gpu=10000 sync=1 ! identity name=after sleep-time=500 ! "
                    "work say=1 ! fakesink async=false")
        blamed = self.record(BUNDLE / "gst-launch-1.0", "-q", *pipeline.split(), env=environment)
        for name, length_ms in {"before": 0, "scale": 1, "infer": 10, "after": 0}.items():
            self.assert_launches(name, length_ms)
        self.assertEqual(blamed, "infer")
