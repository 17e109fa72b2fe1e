"""Checks that includes follow a request's way: http, jobs, (formats, store), engine, back end."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

VOCABULARY = ("kernels/ops.h", "kernels/status.h")
ENGINE = (
    "kernels/engine.h",
    "kernels/ipc.h",
    "kernels/window.h",
    "kernels/program.h",
    "kernels/quantiles.h",
    "kernels/groups.h",
    "kernels/top.h",
    "kernels/sum_parts.h",
    "kernels/hosts.h",
    "kernels/parts.h",
    *VOCABULARY,
)
DAEMON_BASE = (
    "daemon/count_of.h",
    "daemon/no_memory.h",
    "daemon/spelling.h",
    "daemon/timing.h",
    "daemon/user.h",
    "kernels/held_bytes.h",
    *ENGINE,
)
# The headers that both back ends compile.
NUMERIC = ("kernels/numeric/", "kernels/ops.h")
JOBS = (
    "kernels/job/",
    "kernels/interpreter/",
    "kernels/keys/",
    "kernels/select/",
    "kernels/array/fortran.h",
    "kernels/sparse/sparse.h",
    "kernels/solve/solve_",
    "kernels/window/lanes/",
)
PORTABLE = (*JOBS, "kernels/shape/", "kernels/ops/", "kernels/sync/", *NUMERIC)
BACK_END = (
    "kernels/backend.h",
    "kernels/block_cache.h",
    "kernels/cancellation.h",
    "kernels/clock.h",
    *PORTABLE,
    *VOCABULARY,
)
BLOCK = ("kernels/cuda/block/", "kernels/cuda/layout.h", *PORTABLE)
RUNTIME = ("kernels/runtime/", "kernels/engine.h", "kernels/hosts.h", *BACK_END)
ARRAYS = ("kernels/array/", "kernels/held_bytes.h", "kernels/parts.h", *RUNTIME)
PLANS = ("kernels/plan/", *ARRAYS)


def headers_in(folder: str) -> tuple[str, ...]:
    """Not those of its subfolders."""
    return tuple(sorted(path.as_posix() for path in Path(folder).glob("*.h")))


FORMATS_BASE = (*headers_in("daemon/formats"), *DAEMON_BASE)
NUMBERS = ("daemon/formats/number/", *FORMATS_BASE)
TABLES = ("daemon/formats/table/", "daemon/formats/time/", *NUMBERS)
BELOW_HTTP = ("daemon/jobs/", "daemon/formats/", "daemon/store/", "daemon/service/", *DAEMON_BASE)
BELOW_JOBS = ("daemon/formats/", "daemon/store/", "daemon/service/load.h", *DAEMON_BASE)
RESOURCES = (*headers_in("daemon/jobs"), *BELOW_JOBS)
OPERANDS = ("daemon/jobs/operands/", "daemon/jobs/params/", "daemon/query/query.h", *RESOURCES)
CALLS = ("daemon/jobs/call/", "daemon/jobs/reply/", *OPERANDS)
QUERY_BASE = ("daemon/query/arena.h", "daemon/query/place.h", *FORMATS_BASE)
QUERY_VALUES = ("daemon/query/check/values/", "daemon/query/plan/", "daemon/query/syntax/", *QUERY_BASE, *BELOW_JOBS)

# What each part may include of the project. A file belongs to the first part whose name it starts with.
ALLOWED = {
    "daemon/main.c": ("daemon/", *ENGINE),
    # The helper program shares only these with the daemon.
    "daemon/arrow/": ("daemon/arrow/", "daemon/formats/arrow/wire.h", "daemon/formats/span.h", *DAEMON_BASE),
    "daemon/hosts/": ("daemon/hosts/", "daemon/service/", *DAEMON_BASE),
    "daemon/mpi/": ("daemon/hosts/", "daemon/service/", "kernels/mpi/world.h", *DAEMON_BASE),
    "daemon/no_memory.h": ("kernels/status.h",),
    "daemon/spelling.h": ("daemon/count_of.h",),
    "daemon/http/server/": ("daemon/http/server/", *BELOW_HTTP),
    "daemon/http/pages/": ("daemon/http/pages/", "daemon/http/server/", *BELOW_HTTP),
    "daemon/http/request/": ("daemon/http/request/", "daemon/http/pages/", "daemon/http/server/", *BELOW_HTTP),
    "daemon/http/": ("daemon/http/", *BELOW_HTTP),
    "daemon/jobs/params/": ("daemon/jobs/params/", *BELOW_JOBS),
    "daemon/jobs/reply/": ("daemon/jobs/reply/", *BELOW_JOBS),
    "daemon/jobs/actions/": ("daemon/jobs/actions/", *CALLS),
    "daemon/jobs/async/": ("daemon/jobs/async/", "daemon/jobs/actions/", "daemon/service/", *CALLS),
    "daemon/jobs/batch/": ("daemon/jobs/batch/", "daemon/jobs/actions/", "daemon/service/", *CALLS),
    "daemon/jobs/call/": CALLS,
    "daemon/jobs/operands/": OPERANDS,
    "daemon/jobs/": RESOURCES,
    "daemon/query/syntax/": ("daemon/query/syntax/", *QUERY_BASE),
    "daemon/query/plan/": ("daemon/query/plan/", *QUERY_BASE),
    "daemon/query/check/values/": QUERY_VALUES,
    "daemon/query/check/": ("daemon/query/check/", *QUERY_VALUES),
    "daemon/query/": ("daemon/query/", *BELOW_JOBS),
    "daemon/formats/number/": NUMBERS,
    "daemon/formats/codec/": ("daemon/formats/codec/", *FORMATS_BASE),
    "daemon/formats/time/": ("daemon/formats/time/", *FORMATS_BASE),
    "daemon/formats/table/": ("daemon/formats/json/tree.h", "daemon/formats/output/scalar.h", *TABLES),
    "daemon/formats/json/": ("daemon/formats/json/", *TABLES),
    "daemon/formats/csv/syntax/": ("daemon/formats/csv/syntax/", *NUMBERS),
    "daemon/formats/csv/layout/": ("daemon/formats/csv/layout/", "daemon/formats/csv/syntax/", *TABLES),
    "daemon/formats/csv/": ("daemon/formats/csv/", *TABLES),
    "daemon/formats/mtx/": ("daemon/formats/mtx/", *NUMBERS),
    "daemon/formats/binary/": ("daemon/formats/binary/", "daemon/formats/json/", *NUMBERS),
    "daemon/formats/output/": ("daemon/formats/output/", "daemon/formats/binary/", *TABLES),
    "daemon/formats/arrow/": ("daemon/formats/arrow/", *TABLES),
    "daemon/formats/input/": ("daemon/formats/", *DAEMON_BASE),
    "daemon/formats/": FORMATS_BASE,
    # A stored array has a shape, and rests in an npy file.
    "daemon/store/value/": ("daemon/store/value/", "daemon/formats/", *DAEMON_BASE),
    "daemon/store/disk/": ("daemon/store/disk/", "daemon/store/value/", "daemon/formats/", *ENGINE),
    "daemon/store/": ("daemon/store/", "daemon/formats/table/", *DAEMON_BASE),
    "daemon/service/study_report.c": ("daemon/service/", "kernels/runtime/study/study.h"),
    "daemon/service/metrics/": ("daemon/service/", *DAEMON_BASE),
    "daemon/service/config/": ("daemon/service/config/", *headers_in("daemon/service"), *DAEMON_BASE),
    "daemon/service/": (*headers_in("daemon/service"), *DAEMON_BASE),
    "kernels/numeric/": NUMERIC,
    "kernels/sync/": ("kernels/sync/", *NUMERIC),
    "kernels/ops/": ("kernels/ops/", *NUMERIC),
    "kernels/shape/": ("kernels/shape/", "kernels/ops/", "kernels/sync/", *NUMERIC),
    **dict.fromkeys(JOBS, (*PORTABLE, *VOCABULARY)),
    "kernels/cpu/": ("kernels/cpu/", *BACK_END),
    "kernels/cuda/block/": BLOCK,
    "kernels/cuda/persistent/": ("kernels/cuda/persistent/", *BLOCK),
    "kernels/cuda/": ("kernels/cuda/", *BACK_END),
    "kernels/runtime/study/study.h": VOCABULARY,
    "kernels/runtime/study/": (
        "kernels/runtime/study/",
        "kernels/runtime/device_list.h",
        "kernels/cuda/gpu.h",
        *BACK_END,
    ),
    "kernels/runtime/rank_group.h": ("kernels/array/array.h",),
    "kernels/runtime/links.c": ("kernels/plan/bulk.h", *RUNTIME),
    "kernels/runtime/": RUNTIME,
    "kernels/array/": ARRAYS,
    "kernels/ipc/": ("kernels/ipc.h", "kernels/cuda/ipc_mapping.h", *ARRAYS),
    "kernels/mpi/": ("kernels/mpi/", "kernels/cuda/nccl.h", *ARRAYS),
    "kernels/plan/": PLANS,
    "kernels/sparse/": ("kernels/sparse/", *PLANS),
    "kernels/solve/": ("kernels/solve/", "kernels/sparse/", *PLANS),
    "kernels/program/": ("kernels/program/", "kernels/program.h", "kernels/sum_parts.h", *PLANS),
    "kernels/sort/": ("kernels/sort/", "kernels/program/", "kernels/program.h", *PLANS),
    "kernels/quantiles/": ("kernels/quantiles/", "kernels/sort/", "kernels/program/", *ENGINE, *PLANS),
    "kernels/quantiles.h": ("kernels/program.h",),
    "kernels/groups/": ("kernels/groups/", "kernels/sort/", "kernels/program/", *ENGINE, *PLANS),
    "kernels/parts.h": ("kernels/hosts.h",),
    "kernels/groups.h": ("kernels/top.h", "kernels/quantiles.h"),
    "kernels/top/": ("kernels/top/", "kernels/sort/", "kernels/program/", *ENGINE, *PLANS),
    "kernels/top.h": ("kernels/program.h",),
    "kernels/window/": ("kernels/window/", *ENGINE, *PLANS),
    "kernels/window.h": ("kernels/program.h",),
    "kernels/engine.c": ARRAYS,
    "kernels/engine.h": ("kernels/cancellation.h", "kernels/clock.h", *VOCABULARY),
    "kernels/": ("kernels/engine.h", *BACK_END),
    "client/command/actions/commands.c": ("client/", "daemon/count_of.h", "daemon/spelling.h", "kernels/ops.h"),
    "client/": ("client/", "daemon/count_of.h", "daemon/spelling.h"),
}

# The only parts that may include a library's headers. Thrust is a peer, which only benchmarks use.
LIBRARY_USERS = {
    "microhttpd": ("daemon/http/", "daemon/jobs/reply/problem.c"),
    "arrow/": ("daemon/arrow/apache.",),
    "parquet/": ("daemon/arrow/apache.cc",),
    "jansson": ("daemon/", "client/"),
    "curl/": ("client/command/http/connection.c", "client/command/http/request.c"),
    "systemd/": ("daemon/service/",),
    "cuda": ("kernels/cuda/", "kernels/runtime/study/"),
    "cub/": ("kernels/cuda/device/sort.cu",),
    "mpi.h": ("kernels/mpi/",),
    "thrust/": (),
}

FOLDERS = ("daemon/", "kernels/", "client/")
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def objection(file: str, header: str, quoted: bool) -> str | None:
    if header.startswith((*FOLDERS, "tests/")) and os.path.normpath(header) == header:
        part = next((part for part in ALLOWED if file.startswith(part)), None)
        if part is None:
            return "its folder has no entry in ALLOWED"
        return None if header.startswith(ALLOWED[part]) else f"{part} may include only {', '.join(ALLOWED[part])}"
    if quoted or ".." in header:
        return "name the project's headers from the repository's root"
    for library, users in LIBRARY_USERS.items():
        if header.startswith(library) and not file.startswith(users):
            return f"that library is only for {', '.join(users) or 'benchmarks'}"
    return None


def faults(file: Path) -> Iterator[str]:
    for number, line in enumerate(file.read_text().splitlines(), 1):
        found = INCLUDE.match(line)
        if found and (reason := objection(file.as_posix(), found[2], found[1] == '"')):
            yield f"{file}:{number}: includes {found[2]}, but {reason}"


def main() -> int:
    suffixes = {".c", ".h", ".cc", ".cu", ".cuh"}
    files = sorted(file for folder in FOLDERS for file in Path(folder).rglob("*") if file.suffix in suffixes)
    found = [fault for file in files for fault in faults(file)] if files else ["run this from the repository's root"]
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
