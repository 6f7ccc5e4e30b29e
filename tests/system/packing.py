"""The wrappings in which traces travel."""

import bz2
import gzip
import io
import lzma
import sqlite3
import subprocess
import tarfile
import zipfile
from contextlib import closing

OTHERS = {"README.md": b"# Run 7\n", "config.json": b'{"batch": 8}', "empty": b"", "log.txt": b"[INFO] start\n",
          "__MACOSX/._trace.nsys-rep": b"\0\5\26\7"}


def zstd(data):
    return subprocess.run(["zstd", "-q"], input=data, stdout=subprocess.PIPE, check=True).stdout


def tar(files, mode="w"):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=mode) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def among_others(data):
    return {**dict(list(OTHERS.items())[:2]), "run 7/tracé": data, **OTHERS}


PACKERS = {
    "plain": bytes, "gzip": gzip.compress, "xz": lzma.compress, "zstd": zstd, "bzip2": bz2.compress,
    "gzip twice": lambda data: gzip.compress(gzip.compress(data)),
    "zip": lambda data: zipped(among_others(data)),
    "stored zip": lambda data: zipped(among_others(data), zipfile.ZIP_STORED),
    "tar": lambda data: tar(among_others(data)),
    "tar.gz": lambda data: tar(among_others(data), "w:gz"),
    "tar.zst": lambda data: zstd(tar(among_others(data))),
    "gzip in zip": lambda data: zipped(among_others(gzip.compress(data))),
    "tar.xz in zip": lambda data: zipped({"artifact": tar(among_others(data), "w:xz")}),
}


def with_log(path, change):
    """A copy of the database, with a write-ahead log that holds the change."""
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"PRAGMA journal_mode = WAL; {change}")
        return {"copy.db": path.read_bytes(), "copy.db-wal": path.with_name(path.name + "-wal").read_bytes()}
