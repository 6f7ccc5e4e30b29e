"""The agent's idea of CUPTI's records, against the headers installed here."""

import sys
import unittest
from pathlib import Path

from harness import ROOT, Case

sys.path.insert(0, str(ROOT / "tests" / "abi"))
import cupti_headers  # noqa: E402

FOLDERS = [folder for folder in map(Path, ["/usr/local/cuda/include",
                                           "/usr/local/cuda/extras/CUPTI/include"])
           if folder.is_dir()]
INSTALLED = all(any((folder / name).exists() for folder in FOLDERS)
                for name in ("cupti_activity.h", "cuda.h"))


@unittest.skipUnless(INSTALLED, "no CUPTI headers are installed; make abi-test fetches some")
class Headers(Case):
    def test_offsets_and_constants_hold(self):
        count, false = cupti_headers.check(FOLDERS)
        self.assertEqual(false, [])
        self.assertGreater(count, 200)

    def test_a_moved_field_and_an_unlisted_one_are_caught(self):
        wrong = self.tmp / "wrong.h"
        wrong.write_text(cupti_headers.OURS.read_text().replace(
            "struct abi_stream {", "struct abi_stream {\n    uint64_t extra;"))
        _, false = cupti_headers.check(FOLDERS, ours=wrong)
        self.assertIn("offsetof(struct abi_stream, flag) == offsetof(CUpti_ActivityStream, flag)", false)
        self.assertIn("abi_stream.extra is not checked", false)
