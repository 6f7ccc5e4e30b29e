"""Holds capture/agent/cupti/abi.h against NVIDIA's headers, by compiling assertions with both.

Run as a program, it fetches NVIDIA's wheels with pip into a folder and checks each release.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OURS = ROOT / "capture" / "agent" / "cupti" / "abi.h"
STREAM_CALLS = OURS.with_name("facts.c")

# The wheels' suffix, the release that gives cuda.h, and CUPTI's releases. None is older than 11.7,
# whose headers still declare the records of 11.4.
RELEASES = [
    ("-cu11", "11.8.89", ["11.7.101", "11.8.87"]),
    ("-cu12", "12.9.79", ["12.0.146", "12.1.105", "12.2.142", "12.3.101", "12.4.127", "12.5.82",
                          "12.6.80", "12.8.90", "12.9.79"]),
    ("", "13.0.96", ["13.0.48", "13.1.115", "13.2.86", "13.3.75", "13.4.92", "13.5.76"]),
]

WORK = "kind start end device:deviceId context:contextId stream:streamId"
MEMORY = WORK + " bytes"
COPY = MEMORY + " direction:copyKind from_memory:srcKind to_memory:dstKind flags"
# Our struct, NVIDIA's, the first of its numbered forms to check, and the fields as ours:theirs.
RECORDS = [
    ("abi_kernel", "CUpti_ActivityKernel", 5, WORK + " cache:cacheConfig.both+1 completed "
     "registers:registersPerThread grid[0]:gridX grid[1]:gridY grid[2]:gridZ block[0]:blockX "
     "block[1]:blockY block[2]:blockZ static_shared:staticSharedMemory name grid_id:gridId "
     "dynamic_shared:dynamicSharedMemory correlation:correlationId graph:graphId"),
    ("abi_copy", "CUpti_ActivityMemcpy", 4, COPY + " correlation:correlationId graph:graphId"),
    ("abi_copy", "CUpti_ActivityMemcpyPtoP", 3, COPY + " peer_correlation:correlationId"),
    ("abi_copy", "CUpti_ActivityMemset", 3, MEMORY + " correlation:correlationId graph:graphId"),
    ("abi_graph", "CUpti_ActivityGraphTrace", 1, WORK + " correlation:correlationId"),
    ("abi_graph", "CUpti_ActivityGraphTrace", 2, "end_device:endDeviceId end_context:endContextId"),
    ("abi_stream", "CUpti_ActivityStream", 1, "kind context:contextId stream:streamId priority flag"),
    ("abi_context", "CUpti_ActivityContext", 1, "kind context:contextId device:deviceId "
     "api:computeApiKind default_stream:nullStreamId"),
    ("abi_context", "CUpti_ActivityContext", 2, "parent:parentContextId green:isGreenContext"),
    ("abi_device", "CUpti_ActivityDevice", 2, "kind sm_count:numMultiprocessors id uuid name "
     "warps_per_sm:maxWarpsPerMultiprocessor blocks_per_sm:maxBlocksPerMultiprocessor "
     "shared_per_sm:maxSharedMemoryPerMultiprocessor "
     "registers_per_sm:maxRegistersPerMultiprocessor"),
    ("abi_callback_data", "CUpti_CallbackData", 1, "site:callbackSite function:functionName "
     "arguments:functionParams result:functionReturnValue context kept:correlationData "
     "correlation:correlationId"),
]

# ABI_KIND_X is CUPTI_ACTIVITY_KIND_X, and the versions are checked by release.
CONSTANTS = {
    "ABI_DOMAIN_DRIVER": "== CUPTI_CB_DOMAIN_DRIVER_API",
    "ABI_DOMAIN_RUNTIME": "== CUPTI_CB_DOMAIN_RUNTIME_API",
    "ABI_API_EXIT": "== CUPTI_API_EXIT",
    "ABI_FLUSH_FORCED": "== CUPTI_ACTIVITY_FLAG_FLUSH_FORCED",
    "ABI_ERROR_MULTIPLE_SUBSCRIBERS": "== CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED",
    "ABI_ERROR_PRIVILEGES": "== CUPTI_ERROR_INSUFFICIENT_PRIVILEGES",
    "ABI_DEVICE_ATTRIBUTE_MPS_ENABLED": "== CU_DEVICE_ATTRIBUTE_MPS_ENABLED",
    "ABI_DEVICE_ATTRIBUTE_WARP_SIZE": "== CU_DEVICE_ATTRIBUTE_WARP_SIZE",
    "ABI_DEVICE_ATTRIBUTE_SM_COUNT": "== CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT",
    "ABI_DEVICE_ATTRIBUTE_THREADS_PER_SM": "== CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR",
    "ABI_DEVICE_ATTRIBUTE_SHARED_PER_SM": "== CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR",
    "ABI_DEVICE_ATTRIBUTE_REGISTERS_PER_SM": "== CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR",
    "ABI_DEVICE_ATTRIBUTE_BLOCKS_PER_SM": "== CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR",
    "ABI_ATTRIBUTE_HOST_PINNED": "== CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED",
    "ABI_LEGACY_STREAM": "== (size_t)CU_STREAM_LEGACY",
    "ABI_PER_THREAD_STREAM": "== (size_t)CU_STREAM_PER_THREAD",
    "ABI_CREATED_NON_BLOCKING": "== CU_STREAM_NON_BLOCKING",
    "ABI_STREAM_BLOCKING": "== CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT",
    "ABI_STREAM_NON_BLOCKING": "== CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING",
    "ABI_MAX_CALLBACK_ID": ">= CUPTI_DRIVER_TRACE_CBID_SIZE && "
                           "ABI_MAX_CALLBACK_ID >= CUPTI_RUNTIME_TRACE_CBID_SIZE",
    "ABI_LAUNCH_STREAM": "== offsetof(cuLaunchKernel_params, hStream)",
    "ABI_CONFIG_STREAM": "== offsetof(CUlaunchConfig, hStream)",
    "ABI_INSTANTIATED_GRAPH": "== offsetof(cuGraphInstantiateWithFlags_params, hGraph)",
    "ABI_CONDITIONAL_NODE": "== CU_GRAPH_NODE_TYPE_CONDITIONAL",
}
FROM_12_3 = ("ABI_DEVICE_ATTRIBUTE_MPS_ENABLED", "ABI_CONDITIONAL_NODE")


def fields_of(text):
    return [(pair.partition(":")[0], pair.rpartition(":")[2]) for pair in text.split()]


def unchecked(header):
    """The constants and fields of our header that the tables above leave out."""
    missing = [name for name in re.findall(r"\b(ABI_\w+) =", header)
               if name not in CONSTANTS and not name.startswith(("ABI_KIND_", "ABI_VERSION_"))]
    plain = re.sub(r"/\*.*?\*/", "", header, flags=re.S)
    for struct, body in re.findall(r"struct (abi_\w+) \{(.*?)\};", plain, re.S):
        listed = {ours.partition("[")[0] for name, _, _, fields in RECORDS if name == struct
                  for ours, _ in fields_of(fields)}
        missing += [f"{struct}.{field}" for field in re.findall(r"(\w+)(?:\[\d+\])?[,;]", body)
                    if struct != "abi_functions" and field not in listed
                    and not field.startswith("unused")]
    return missing


def record_claims(theirs):
    for struct, stem, first, fields in RECORDS:
        forms = [stem + number for number in set(re.findall(rf"\}}\s*{stem}(\d*)\s*;", theirs))
                 if int(number or 1) >= first]
        if not forms and not fields.startswith(("parent", "end_device")):
            yield f'!"{stem} is not declared"'
        for form in sorted(forms):
            for ours, field in fields_of(fields):
                field, _, padding = field.partition("+")
                yield f"offsetof(struct {struct}, {ours}) == offsetof({form}, {field})"
                yield (f"sizeof ((struct {struct} *)0)->{ours} == "
                       f"sizeof (({form} *)0)->{field} + {padding or 0}")


def constant_claims(header, theirs, release):
    for name in re.findall(r"\bABI_KIND_(\w+) =", header):
        yield f"ABI_KIND_{name} == CUPTI_ACTIVITY_KIND_{name}"
    for name, claim in CONSTANTS.items():
        if name in header and re.search(r"(?:offsetof\()?(\w+)", claim)[1] in theirs:
            yield f"{name} {claim}"
        elif name in header and name not in FROM_12_3:
            yield f'!"{claim} is not declared"'
    for major, minor in re.findall(r"\bABI_VERSION_(\d+)_(\d+) =", header) if release else []:
        reached = release >= (int(major), int(minor))
        yield f"CUPTI_API_VERSION {'>=' if reached else '<'} ABI_VERSION_{major}_{minor}"


def check(folders, release=None, ours=OURS):
    """Returns how many claims were made, and those that are false."""
    header = ours.read_text()
    theirs = "".join(path.read_text(errors="replace") for folder in folders
                     for path in [*folder.glob("cupti*.h"), *folder.glob("cuda.h"),
                                  *folder.glob("generated_cuda_meta.h")])
    calls = [(name + suffix, offset) for name, offset in re.findall(r'\{"(cu\w+)", (\d+)\}', STREAM_CALLS.read_text())
             for suffix in ("", "_ptsz")]
    makers = sorted(set(re.findall(r"struct (cuGraphInstantiate\w*)_params_st", theirs)))
    claims = [*record_claims(theirs), *constant_claims(header, theirs, release),
              *(f"offsetof({name}_params, hStream) == {offset}" for name, offset in calls),
              *(f"offsetof({name}_params, hGraph) == ABI_INSTANTIATED_GRAPH" for name in makers)]
    names = ["cupti_version", "cupti_activity", "cupti_driver_cbid", "cupti_runtime_cbid"]
    source = "".join(f"#include <{name}.h>\n" for name in names) + f'#include "{ours}"\n'
    # The header of the driver's parameters needs types that only CUPTI's own has.
    source += "".join(re.search(rf"typedef struct {name}_params_st \{{.*?\}} \w+;", theirs, re.S)[0]
                      for name in [*dict(calls), *makers])
    source += "".join(f'_Static_assert({claim}, "FALSE {number}.");\n'
                      for number, claim in enumerate(claims))
    with tempfile.TemporaryDirectory() as scratch:
        # The runtime's types need the compiler's own headers, and no record holds one.
        Path(scratch, "builtin_types.h").touch()
        includes = [f"-I{folder}" for folder in (scratch, *folders)]
        done = subprocess.run([*shlex.split(os.environ.get("CC", "cc")), "-fsyntax-only", "-w",
                               *includes, "-xc", "-"], input=source, text=True, capture_output=True)
    false = [claims[int(n)] for n in dict.fromkeys(re.findall(r"FALSE (\d+)\.", done.stderr))]
    if done.returncode and not false:
        false = [done.stderr]
    return len(claims), false + [f"{name} is not checked" for name in unchecked(header)]


def fetch(package, version, cache):
    folder = cache / f"{package}-{version}"
    if not folder.is_dir():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            subprocess.run([sys.executable, "-m", "pip", "download", "-q", "--no-deps",
                            "--disable-pip-version-check", "--only-binary", ":all:", "-d", scratch,
                            *(f"--platform=manylinux{tag}_x86_64" for tag in
                              ["1", "2014", *(f"_2_{minor}" for minor in range(17, 40))]),
                            f"{package}=={version}"], check=True)
            headers = Path(scratch, "headers")
            headers.mkdir()
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                for name in wheel.namelist():
                    if re.search(r"/include/[^/]+\.h$", name):
                        (headers / Path(name).name).write_bytes(wheel.read(name))
            headers.rename(folder)
    return folder


def main():
    cache = Path(sys.argv[1])
    cache.mkdir(parents=True, exist_ok=True)
    failed = False
    for suffix, runtime, versions in RELEASES:
        cuda = fetch(f"nvidia-cuda-runtime{suffix}", runtime, cache)
        for version in versions:
            cupti = fetch(f"nvidia-cuda-cupti{suffix}", version, cache)
            count, false = check([cupti, cuda], tuple(map(int, version.split(".")[:2])))
            print(f"CUPTI {version}: {count} claims, {len(false)} false", *false, sep="\n  ")
            failed |= bool(false)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
