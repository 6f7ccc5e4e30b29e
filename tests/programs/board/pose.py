"""Looks, in /proc, like a process of a GPU pipeline, until its input ends.

Its arguments are steps: map:FILE, hold:FILE, name:NAME, user:UID[:GROUP], root:FOLDER, and three
that leave the remaining steps to a child: fork, spawn and session. Each process prints its pid.
"""

import ctypes
import mmap
import os
import subprocess
import sys

kept = []
steps = sys.argv[1:]
while steps:
    step, _, value = steps.pop(0).partition(":")
    if step == "map":
        with open(value, "rb") as file:
            kept.append(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
    elif step == "hold":
        kept.append(os.open(value, os.O_RDONLY))
    elif step == "name":
        ctypes.CDLL(None).prctl(15, value.encode(), 0, 0, 0)
    elif step == "root":
        os.chroot(value)
    elif step == "user":
        user, *groups = map(int, value.split(":"))
        os.setgroups(groups)
        os.setgid(user)
        os.setuid(user)
    else:
        os.write(1, f"{os.getpid()} ".encode())
        if step != "fork":
            subprocess.run([sys.executable, "-S", __file__, *steps],
                           start_new_session=step == "session")
        elif os.fork() == 0:
            continue
        os.read(0, 1)
        os._exit(0)
os.write(1, f"{os.getpid()}\n".encode())
os.read(0, 1)
