"""What the tests of reading files share."""

import resource

from foreign import query
from harness import DSTOP, Case


def capped(size):
    return dict(binary=DSTOP, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (size,) * 2))


class Imports(Case):
    def write(self, content, name="trace.json"):
        path = self.tmp / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def convert(self, path, *args):
        out = self.tmp / "converted.db"
        self.dstop("export", path, "-f", "-o", out, *args)
        return out

    def notes(self, capture):
        return {key: (level, text) for key, level, text
                in query(capture, "SELECT id, level, text FROM notes")}

    def refusal(self, path, *args, **options):
        done = self.dstop("report", path, *args, status=1, **options)
        self.assertEqual(done.stdout, "")
        self.assertRegex(done.stderr, r"\Adstop: [^\n]+\n\Z")
        return done.stderr
