"""Holds capture/counters/pm_abi.h against NVIDIA's headers, and the metric sets against its libraries.

Run as a program with a folder and the `metrics` test program, it fetches each release with pip and checks it.
"""

import gzip
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from cupti_headers import ROOT, fetch

OURS = ROOT / "capture" / "counters" / "pm_abi.h"
ALL = ["sm_active", "warps", "tensor", "dram"]
# The wheels' suffix, the release that gives cuda.h, CUPTI's release, and what it gives on Orin. From 13.2 the host
# calls need a driver, so only the headers are checked.
RELEASES = [("-cu12", "12.9.79", "12.6.37", ALL[:3]), ("-cu12", "12.9.79", "12.6.80", ALL[:3]),
            ("", "13.0.96", "13.0.48", ALL), ("", "13.0.96", "13.1.115", ALL), ("", "13.0.96", "13.2.86", None),
            ("", "13.0.96", "13.5.76", None)]

OBJECT = "object:pPmSamplingObject"
IMAGE = "image:pCounterDataImage image_bytes:counterDataImageSize"
# Our struct, NVIDIA's without CUpti_ and _Params, and the fields as ours:theirs.
STRUCTS = [
    ("pm_chip", "Device_GetChipName", "device:deviceIndex name:pChipName"),
    ("pm_host", "Profiler_Host_Initialize",
     "type:profilerType chip:pChipName availability:pCounterAvailabilityImage host:pHostObject"),
    ("pm_metrics", "Profiler_Host_ConfigAddMetrics", "host:pHostObject names:ppMetricNames count:numMetrics"),
    ("pm_config_size", "Profiler_Host_GetConfigImageSize", "host:pHostObject config_bytes:configImageSize"),
    ("pm_config", "Profiler_Host_GetConfigImage", "host:pHostObject config_bytes:configImageSize config:pConfigImage"),
    ("pm_passes", "Profiler_Host_GetNumOfPasses",
     "config_bytes:configImageSize config:pConfigImage passes:numOfPasses"),
    ("pm_evaluate", "Profiler_Host_EvaluateToGpuValues",
     f"host:pHostObject {IMAGE} index:rangeIndex names:ppMetricNames count:numMetrics values:pMetricValues"),
    ("pm_enable", "PmSampling_Enable", f"device:deviceIndex {OBJECT}"),
    *(("pm_object", f"PmSampling_{step}", OBJECT) for step in ("Start", "Stop", "Disable")),
    ("pm_settings", "PmSampling_SetConfig", f"{OBJECT} config_bytes:configSize config:pConfig "
     "buffer_bytes:hardwareBufferSize interval_ns:samplingInterval trigger:triggerMode"),
    ("pm_image_size", "PmSampling_GetCounterDataSize",
     f"{OBJECT} names:pMetricNames count:numMetrics most_samples:maxSamples image_bytes:counterDataSize"),
    ("pm_image_reset", "PmSampling_CounterDataImage_Initialize",
     f"{OBJECT} image_bytes:counterDataSize image:pCounterData"),
    ("pm_decode", "PmSampling_DecodeData", f"{OBJECT} {IMAGE} stop_reason:decodeStopReason overflow:overflow"),
    ("pm_image_info", "PmSampling_GetCounterDataInfo",
     f"{IMAGE} total:numTotalSamples populated:numPopulatedSamples completed:numCompletedSamples"),
    ("pm_sample_times", "PmSampling_CounterData_GetSampleInfo",
     f"{OBJECT} {IMAGE} index:sampleIndex start_ns:startTimestamp end_ns:endTimestamp"),
]
CONSTANTS = {
    "PM_PROFILER_SAMPLING": "CUPTI_PROFILER_TYPE_PM_SAMPLING",
    "PM_TRIGGER_TIME": "CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL",
    "PM_ERROR_OUT_OF_MEMORY": "CUPTI_ERROR_OUT_OF_MEMORY",
    "PM_ERROR_NOT_INITIALIZED": "CUPTI_ERROR_NOT_INITIALIZED",
    "PM_ERROR_BUSY": "CUPTI_ERROR_HARDWARE_BUSY",
    "PM_ERROR_NOT_SUPPORTED": "CUPTI_ERROR_NOT_SUPPORTED",
    "PM_ERROR_VIRTUAL": "CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED",
    "PM_ERROR_PRIVILEGES": "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES",
    "PM_ERROR_VIRTUAL_PRIVILEGES": "CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES",
    "PM_ERROR_MIG": "CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED",
    "PM_ERROR_WSL": "CUPTI_ERROR_WSL_DEVICE_NOT_SUPPORTED",
    "PM_ATTRIBUTE_SM_COUNT": "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT",
    "PM_ATTRIBUTE_INTEGRATED": "CU_DEVICE_ATTRIBUTE_INTEGRATED",
}
AFTER_12_6 = {"PM_ERROR_MIG", "PM_ERROR_WSL"}


def false_claims(folders, ours=OURS):
    """What does not hold, or is not in the tables above."""
    header = ours.read_text()
    results = "".join(path.read_text() for folder in folders for path in folder.glob("cupti_result.h"))
    claims = [f"int({name}) == int({CONSTANTS.get(name, -1)})"
              for name in re.findall(r"\b(PM_(?!VERSION)\w+) =", header)
              if name not in AFTER_12_6 or CONSTANTS[name] in results]
    for struct, body in re.findall(r"struct (pm_\w+) \{\s+struct pm_head head;(.*?)\};", header, re.S):
        forms = [(f"CUpti_{name}_Params", dict(pair.split(":") for pair in fields.split()))
                 for our_name, name, fields in STRUCTS if our_name == struct] or [("pm_head", {})]
        for form, fields in forms:
            for field in re.findall(r"(\w+)[,;]", body):
                theirs = fields.get(field, "structSize")
                claims += [f"offsetof({struct}, {field}) == offsetof({form}, {theirs})",
                           f"sizeof({struct}::{field}) == sizeof({form}::{theirs})"]
    source = "".join(f"#include <{name}.h>\n" for name in ("cupti_pmsampling", "cupti_profiler_host", "cupti_target"))
    source += f'#include "{ours}"\n'
    source += "".join(f'static_assert({claim}, "FALSE {number}.");\n' for number, claim in enumerate(claims))
    done = subprocess.run(["c++", "-fsyntax-only", "-w", *(f"-I{folder}" for folder in folders), "-xc++", "-"],
                          input=source, text=True, capture_output=True)
    false = [claims[int(number)] for number in dict.fromkeys(re.findall(r"FALSE (\d+)\.", done.stderr))]
    return false or ([done.stderr] if done.returncode else [])


def counters(program, cupti, chip, integrated):
    done = subprocess.run([program, cupti, chip, *["integrated"] * integrated], capture_output=True, text=True)
    return done.stdout.split() if done.returncode == 0 else [f"exit {done.returncode}: {done.stdout}"]


def evaluates_directly(cupti, scratch):
    """Whether CUPTI 12.6's short cut gives what CUPTI itself does, on an H200's samples."""
    image = scratch / "image"
    image.write_bytes(gzip.decompress((ROOT / "tests" / "fixtures" / "cupti" / "counters-12.6.bin.gz").read_bytes()))
    return subprocess.run([Path(sys.argv[2]).with_name("evaluate"), cupti, image]).returncode == 0


def fetch_libraries(package, version, cache):
    folder = cache / f"{package}-{version}-lib"
    if not folder.is_dir():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            subprocess.run([sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--disable-pip-version-check",
                            "--only-binary", ":all:", "-d", scratch, f"{package}=={version}"], check=True)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                wheel.extractall(scratch)
            next(Path(scratch).glob("nvidia/*/lib")).rename(folder)
    return next(folder.glob("libcupti.so.*"))


def main():
    cache, program, failed = Path(sys.argv[1]).resolve(), sys.argv[2], False
    cache.mkdir(parents=True, exist_ok=True)
    for suffix, runtime, version, wanted in RELEASES:
        package = f"nvidia-cuda-cupti{suffix}"
        false = false_claims([fetch(package, version, cache), fetch(f"nvidia-cuda-runtime{suffix}", runtime, cache)])
        found = wanted and counters(program, fetch_libraries(package, version, cache), "GA10B", True)
        print(f"CUPTI {version}: {len(false)} false claims; on GA10B:", *(found or ["not tried"]), *false)
        failed |= bool(false) or found != wanted
        if version.startswith("12.6"):
            failed |= not evaluates_directly(fetch_libraries(package, version, cache), cache)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
