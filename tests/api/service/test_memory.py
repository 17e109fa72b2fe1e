"""Requests take turns for the ranks' memory, and none holds more of it than it must."""

import json
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

from tests.api.service.test_async import ended, submit
from tests.api.sizes import KIB, MIB
from tests.api.sparse import put_matrix, stencil
from tests.harness.client import Client, Wire
from tests.harness.dtypes import npy_bytes
from tests.harness.process import wait_until

RANK_BYTES = 32 * MIB
CLIENTS = 30


@pytest.fixture(scope="module")
def server(start):
    with start(f"--memory-limit={RANK_BYTES}", "--shard-min=64K") as server:
        yield server


def part(daemon, fraction, dtype=np.int64):
    """Values that fill this part of the ranks' memory."""
    return (np.arange(int(daemon.memory("limit") * fraction) // np.dtype(dtype).itemsize) % 7).astype(dtype)


def at_once(daemon, request, clients=CLIENTS):
    def alone(number):
        with Client(daemon.address) as client:
            return request(client, number)

    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(alone, range(clients)))


@contextmanager
def unread_scan(daemon, name):
    """Holds the memory of its result, since nobody reads the reply."""
    with Wire(daemon.address) as wire:
        wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * KIB)
        wire.begin("POST", f"/v1/scan?op=sum&data={name}&output=npy", "Content-Length: 0")
        assert select.select([wire.socket], [], [], 60)[0]
        yield wire


# ---- Turns ----


def test_only_axes_that_are_apart_need_room_for_a_copy(daemon):
    values = part(daemon, 0.75).reshape(8, 1, 4, -1)
    daemon.store("values", values)
    used = daemon.memory("used")
    assert daemon.reduce("sum", "values", axis=[3, 2, 1]) == values.sum((1, 2, 3)).tolist()
    assert daemon.reduce("sum", "values", axis=[1, 3]) == values.sum((1, 3)).tolist()
    daemon.post("/v1/reduce", "values", op="sum", axis=[0, 3]).problem(507, "out_of_memory")
    wait_until(lambda: daemon.memory("used") == used, "the memory to be given back")


def test_a_window_needs_room_for_little_but_its_results(daemon):
    values = part(daemon, 0.35, np.float64)
    daemon.store("values", values)
    used, window = daemon.memory("used"), values.size * 2 // 3
    assert (
        daemon.post("/v1/query", select=f"sum(values, window={window})[-1]").json()["result"] == values[-window:].sum()
    )
    daemon.post("/v1/query", select="max(sum(values, window=2) - sum(values, window=3))").problem(507, "out_of_memory")
    wait_until(lambda: daemon.memory("used") == used, "the memory to be given back")


def test_windows_down_long_rows_cross_ranks_in_small_copies(start, communicator):
    """Few rows are one band, which no rank has room for."""
    values = np.random.default_rng(0).integers(0, 9, (41, 12_001)).astype(np.float64)
    with (
        start(*communicator.several().settings(), "--shard-min=0", "--memory-limit=8M") as server,
        Client(server.address) as client,
    ):
        client.store("x", values)

        def result(select):
            return client.post("/v1/query", select=select, output="npy").array()

        windows = np.lib.stride_tricks.sliding_window_view(values, 31, 0)
        assert np.array_equal(result("sum(x, window=31)")[30:], windows.sum(-1))
        assert np.array_equal(result("shift(x, -30)")[:11], values[30:])
        assert np.array_equal(result("ewma(x, 1)"), values)
        huge = np.zeros(values.shape, np.int64)
        huge[20:22, 11_000] = 2**62
        client.store("x", huge)
        assert f"index {21 * 12_001 + 11_000} " in client.post("/v1/query", select="sum(x, window=2)").problem(
            422, "overflow"
        )


def test_copies_for_several_axes_that_fit_one_at_a_time_all_succeed(daemon):
    values = part(daemon, 0.25).reshape(8, 4, -1)
    daemon.store("values", values)
    expected = values.sum((0, 2)).tolist()
    assert all(at_once(daemon, lambda client, _: client.reduce("sum", "values", axis=[0, 2]) == expected))


@pytest.mark.sanitized
@pytest.mark.parametrize("operand", ["stored", "sent"])
def test_scans_that_fit_one_at_a_time_all_succeed(daemon, operand):
    values = part(daemon, 0.15)
    daemon.store("values", values)
    data, expected = "values" if operand == "stored" else npy_bytes(values), values[5:].cumsum()
    assert all(at_once(daemon, lambda client, _: np.array_equal(client.scan("sum", data, start=5), expected)))


def test_jobs_of_every_kind_take_turns(daemon):
    values, cube = part(daemon, 0.15).reshape(-1, 1), stencil(20)
    daemon.store("values", values)
    put_matrix(daemon, cube.inline()).success()
    daemon.store("b", np.ones(cube.shape[0]))
    scan = {"job": "scan", "op": "sum", "data": "values", "store": "out"}
    dot = {"job": "reduce", "op": "dot", "data": "values", "other": "values", "start": 1}

    def batch(client):
        stored, product = client.post("/v1/batch", {"jobs": [scan, dot]}).json()["results"]
        return stored.get("name") == "out" and product.get("result") == (values**2).sum()

    kinds = [
        lambda client: np.array_equal(
            client.post("/v1/reduce", "values", op="max", axis=1, output="npy").array(), values[:, 0]
        ),
        lambda client: client.post("/v1/solve", matrix="matrix", b="b", max_iterations=3).json()["iterations"] == 3,
        lambda client: ended(client, submit(client, "scan", values, op="max", store="out"))["state"] == "done",
        lambda client: client.put("out", values).success(),
        batch,
    ]
    assert all(at_once(daemon, lambda client, number: kinds[number % len(kinds)](client)))


def test_a_wait_for_memory_ends_by_timeout_cancellation_or_room(daemon):
    values = part(daemon, 0.4)
    daemon.store("values", values)
    with unread_scan(daemon, "values") as holder:
        assert "memory" in daemon.post("/v1/scan", "values", op="sum", timeout=0.2).problem(504, "timeout")
        assert "memory-limit" in daemon.put("large", part(daemon, 0.7)).problem(507, "out_of_memory")
        assert daemon.reduce("sum", [[1, 2], [3, 4]], axis=0) == [4, 6]
        cancelled, kept = (submit(daemon, "scan", "values", op="sum", store=name) for name in ("no", "yes"))
        assert daemon.request("DELETE", cancelled).status == 204
        assert ended(daemon, cancelled)["state"] == "cancelled"
        assert daemon.get(kept).json()["state"] in ("queued", "running")
        holder.reply().success()
    assert ended(daemon, kept)["state"] == "done"
    assert daemon.names() == ["values", "yes"]


def test_a_job_that_waits_for_its_own_deleted_operand_fails(daemon):
    daemon.store("small", part(daemon, 0.4))
    with unread_scan(daemon, "small") as holder:
        daemon.delete("small")
        daemon.store("bytes", part(daemon, 0.105, np.uint8))
        daemon.store("more", part(daemon, 0.01))
        job = submit(daemon, "scan", "bytes", op="sum", store="out")
        daemon.delete("bytes")
        daemon.store("ballast", part(daemon, 0.07))
        holder.reply().success()
    wait_until(lambda: json.loads(daemon.get(job).body)["state"] == "failed", "the job to fail", 60)
    assert daemon.get(job).json()["reply"]["code"] == "out_of_memory"


# ---- Uploads ----


def test_uploads_that_have_sent_next_to_nothing_hold_nothing(daemon):
    values = part(daemon, 0.9)
    body = npy_bytes(values)
    with ExitStack() as stack:
        for wire in [stack.enter_context(Wire(daemon.address)) for _ in range(80)]:
            wire.begin("PUT", "/v1/arrays/stalled", f"Content-Length: {len(body)}")
            wire.send(body[:10_000])
        assert daemon.reduce("sum", values) == values.sum()
        wait_until(lambda: daemon.memory("used") == 0, "the sum's memory to come back")


@pytest.mark.sanitized
@pytest.mark.parametrize("order", "CF")
def test_a_stalled_upload_gives_way(daemon, order):
    values = part(daemon, 0.8)
    table = np.asarray(values[: values.size // 4 * 4].reshape(-1, 4), order=order)
    body = npy_bytes(table)
    half = len(body) // 2 + 3
    with Wire(daemon.address) as wire:
        wire.begin("PUT", "/v1/arrays/slow", f"Content-Length: {len(body)}")
        wire.send(body[:half])
        wait_until(lambda: daemon.memory("used") > 0, "the upload to take its memory")
        assert daemon.reduce("sum", values) == values.sum()
        wire.send(body[half:])
        if order == "F":
            assert "stalled" in wire.reply().problem(503, "busy")
        else:
            wire.reply().success()
            assert np.array_equal(daemon.read("slow"), table)


def test_a_stalled_upload_of_unknown_length_lets_go_and_goes_on(daemon):
    values = part(daemon, 0.3)
    body = values.tobytes()

    def chunks():
        yield body[: MIB + 3]
        with Client(daemon.address) as other:
            wait_until(lambda: other.memory("used") > 0, "the upload to take memory")
            wait_until(lambda: other.memory("used") == 0, "the upload to give it back")
        yield body[MIB + 3 :]

    daemon.store("slow", chunks(), dtype="i64", format="raw")
    assert np.array_equal(daemon.read("slow"), values)


# ---- Tiny arrays ----


@pytest.mark.once
@pytest.mark.parametrize("body", [[], [1], "first"], ids=["empty", "tiny", "second name"])
def test_tiny_arrays_count_against_the_limit(start, communicator, body):
    with start(*communicator.resized(1).settings(), "--memory-limit=256K") as server, Client(server.address) as daemon:
        daemon.store("first", [1])
        assert [daemon.put(f"a{number}", body).status for number in range(65)] == [201] * 63 + [507] * 2
        daemon.delete("a0")
        daemon.store("again", body)
