"""Makes a fuzz target's corpus folder, with small valid files in it if it reads files."""

import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
import foreign
from harness import DSTOP


def export(source, target):
    subprocess.run([DSTOP, "export", source, "-o", target], check=True, stderr=subprocess.DEVNULL)
    return target


def shrink(path):
    """With small pages and no views, most mutations land on data that dstop reads."""
    views = foreign.query(path, "SELECT name FROM sqlite_master WHERE type = 'view'")
    foreign.change(path, "".join(f"DROP VIEW {name};" for name, in views) +
                   "PRAGMA page_size = 512; VACUUM")
    return path.read_bytes()


def seeds(folder):
    nsys = foreign.write_nsys(folder / "nsys.sqlite")
    rough = foreign.kineto([*foreign.kineto_events('a "b" \\c\t'), foreign.kernel(0, 0, 3)])
    (folder / "rough.json").write_text(rough)
    metered = export(nsys, folder / "metered.db")
    foreign.change(metered, """
        INSERT INTO raw_meter VALUES (0, 1, 2, 3, 10, 1000, 0);
        UPDATE raw_lane SET kind = 8, owner = 0, process = NULL WHERE kind = 4;
        UPDATE raw_label SET kind = 21 WHERE kind = 18""")
    return {
        "chrome": [foreign.kineto().encode(), rough.encode(), gzip.compress(rough.encode()),
                   ("\ufeff[" + ",".join(foreign.kineto_events()) + ",]").encode(),
                   export(metered, folder / "own.json").read_bytes()],
        "capture": [shrink(metered), shrink(export(folder / "rough.json", folder / "rough.db"))],
        "nsys": [shrink(nsys)],
    }


def main(target, corpus):
    Path(corpus).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for number, content in enumerate(seeds(Path(folder)).get(target, [])):
            (Path(corpus) / f"seed-{number}").write_bytes(content)


if __name__ == "__main__":
    main(*sys.argv[1:])
