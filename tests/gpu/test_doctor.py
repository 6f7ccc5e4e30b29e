"""The doctor and its self-test on a real GPU."""

from harness import DSTOP, Case


class Doctor(Case):
    def test_the_self_test_passes_with_kernels(self):
        done = self.dstop("doctor", "--self-test", binary=DSTOP, status=None)
        print(done.stdout)
        self.assertEqual(done.returncode, 0)
        for line in (r"ok +driver +CUDA 1\d", r"ok +CUPTI .*API version", r"ok +meters .*load",
                     r"ok +window 2 +[1-9]\d+ kernels", "the verdict is parallel",
                     r"ok +window 1 +the attach learnt", r"ok +graphs", r"ok +counters +\d+% of the time was sampled",
                     r"Self-test passed\.\n"):
            self.assertRegex(done.stdout, line)
