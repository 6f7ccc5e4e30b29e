"""zoo_case.py FOLDER CASE: runs a case of the zoo, and answers each line of seconds with its models' rates."""

import json
import os
import sys
import threading
import time

sys.path.insert(0, sys.argv[1])
import zoo  # noqa: E402


def serve():
    while min(control.count) < 5:
        time.sleep(0.05)
    print("ready", flush=True)
    while line := os.read(0, 100):
        print(json.dumps(control.rates(float(line))), flush=True)


function, models, _, _, options = zoo.CASES[sys.argv[2]]
control = zoo.Control(models)
threading.Thread(target=serve, daemon=True).start()
function(control, **options)
