"""The counters' declarations and metric sets, against the CUPTI installed here. make abi-test tries others."""

import sys
import unittest
from pathlib import Path

from harness import BUILD, ROOT, Case

sys.path.insert(0, str(ROOT / "tests" / "abi"))
import pm_headers  # noqa: E402

CUDA = Path("/usr/local/cuda")
FOLDERS = [CUDA / "include", CUDA / "extras" / "CUPTI" / "include"]
CUPTI = next((path for folder in ("lib64", "extras/CUPTI/lib64") for path in (CUDA / folder).glob("libcupti.so.13")),
             None)
METRICS = BUILD / "tests" / "programs" / "counters" / "metrics"


@unittest.skipUnless(CUPTI, "CUPTI 13 is not installed; make abi-test fetches it")
class Installed(Case):
    def test_offsets_and_constants_hold(self):
        self.assertEqual(pm_headers.false_claims(FOLDERS), [])

    def test_a_field_too_many_is_caught(self):
        wrong = self.tmp / "wrong.h"
        wrong.write_text(pm_headers.OURS.read_text().replace("    int trigger;", "    int extra, trigger;"))
        self.assertIn("offsetof(pm_settings, trigger) == offsetof(CUpti_PmSampling_SetConfig_Params, triggerMode)",
                      pm_headers.false_claims(FOLDERS, wrong))

    def test_orin_thor_and_a_card_give_every_counter_in_one_pass(self):
        for chip, integrated in ("GA10B", True), ("GB10B", True), ("GH100", False), ("AD102", False):
            with self.subTest(chip):
                self.assertEqual(pm_headers.counters(METRICS, CUPTI, chip, integrated), pm_headers.ALL)

    def test_a_refused_metric_leaves_the_others_and_an_unknown_chip_is_named(self):
        self.assertEqual(pm_headers.counters(METRICS, CUPTI, "GA10B", False), pm_headers.ALL[:3])
        self.assertIn("for the chip XX1", pm_headers.counters(METRICS, CUPTI, "XX1", False)[0])
