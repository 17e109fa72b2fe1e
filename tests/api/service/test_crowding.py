"""Requests that each fit alone, and bring their operands with them, all succeed when they come at once."""

import json

import numpy as np
import pytest

from tests.api.service.test_memory import at_once
from tests.api.sizes import KIB
from tests.api.sparse import stencil
from tests.harness.dtypes import npy_bytes
from tests.harness.process import start_daemon

pytestmark = [pytest.mark.once, pytest.mark.sanitized]
CLIENTS, ROWS = 8, 120_000
KEYS = np.random.default_rng(0).permutation(ROWS)
COLUMNS = {
    "key": KEYS.tolist(),
    "gappy": [None if key % 3 == 0 else key for key in KEYS.tolist()],
    "word": [f"w{key % 5000}" for key in KEYS.tolist()],
}


@pytest.fixture(scope="module", params=[("cpu", "12M"), ("cpu,cpu", "8M")], ids=["one rank", "two ranks"])
def server(program, request):
    devices, limit = request.param
    with start_daemon(program, f"--devices={devices}", f"--memory-limit={limit}", "--shard-min=64K") as server:
        yield server


def table_body(form):
    if form == "csv":
        rows = (
            ",".join("" if cell is None else str(cell) for cell in row) for row in zip(*COLUMNS.values(), strict=True)
        )
        return "\n".join([",".join(COLUMNS), *rows]).encode()
    if form == "json":
        return json.dumps({"data": COLUMNS}).encode()
    pyarrow = pytest.importorskip("pyarrow")
    from tests.harness.arrow import parquet

    return parquet(pyarrow.table(COLUMNS))


def check_alike(daemon, path, body, **parameters):
    """`body` makes one. Each reply of the crowd must be that of a lone request."""

    def send(client, _):
        return client.post(path, body(), **parameters).success().body

    assert at_once(daemon, send, CLIENTS).count(send(daemon, 0)) == CLIENTS


@pytest.mark.parametrize("form", ["csv", "json", "parquet"])
def test_sorts_of_sent_tables(daemon, form):
    body = table_body(form)
    check_alike(daemon, "/v1/query", lambda: body, select="key, gappy, word", order="-key", output="csv")


def test_parquet_replies_to_parquet_bodies(daemon):
    body = table_body("parquet")
    check_alike(daemon, "/v1/query", lambda: body, select="key * 2, gappy + 1", output="parquet")


def test_quantiles_of_sliced_arrays(daemon):
    body, fractions = npy_bytes(np.tile(KEYS, 2)), ",".join(str(i / 400) for i in range(400))
    check_alike(daemon, "/v1/quantile", lambda: body, q=fractions, start=7, output="npy")


def test_scans_of_chunked_uploads(daemon):
    body, step = np.tile(KEYS, 4).tobytes(), 64 * KIB + 3

    def chunks():
        return (body[at : at + step] for at in range(0, len(body), step))

    check_alike(daemon, "/v1/scan", chunks, op="sum", dtype="i64", format="raw", output="npy")


def test_solves_with_sent_matrices(daemon):
    cube = stencil(28)
    body = json.dumps({"matrix": cube.inline(), "b": [1] * cube.shape[0], "max_iterations": 3}).encode()
    check_alike(daemon, "/v1/solve", lambda: body, output="npy")
