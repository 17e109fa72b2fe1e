"""The Nth allocation, device call or disk call of a request fails, for every N.

After each N the reply must be right or the fault's problem, the store as it was, also on disk, and nothing leaked.
Start-up, /openapi.json, TLS and two faults in one request are not swept.
"""

import http.client
import itertools
import re
import shutil
from contextlib import contextmanager, suppress

import numpy as np
import pytest

from tests.api.service.fault_cases import ASYNC, CASES, FILES, FORMATS, JOBS, LARGE, SMALL, STORED, WRITES, Case, csr
from tests.harness.client import Client, strict_json
from tests.harness.faults import Fault, hang_up, holdings, start_faulty
from tests.harness.process import start_daemon, wait_until

pytestmark = pytest.mark.once

ON_DEVICES = [name for name in JOBS | WRITES | FORMATS if "delete" not in name]
# These differ from other cases only in what comes before the ranks.
SAME_FOR_RANKS = {"parameters", "spmv-inline", "async-solve", "store-bins-async", "replace-matrix"}
SAME_FOR_RANKS |= FORMATS.keys() - {"chunked", "fortran"}
ACROSS_RANKS = [name for name in ON_DEVICES if name not in SAME_FOR_RANKS]
QUICK = {"reduce", "segments", "scan", "cg", "append", "store"}
PROBLEMS = {
    Fault.ALLOCATION: {"out_of_memory": 507, "busy": 503},
    Fault.DEVICE: {"out_of_memory": 507, "device_failed": 503},
    Fault.DISK: {"out_of_disk": 507},
}


def assert_matches(got, expected):
    """An object may have more fields. Only a solve or a variance needs the tolerance."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_matches(got[key], value)
    elif isinstance(expected, list) and isinstance(expected[0], dict):
        for item, expected_item in zip(got, expected, strict=True):
            assert_matches(item, expected_item)
    elif isinstance(expected, str):
        assert got == expected
    else:
        assert np.shape(got) == np.shape(expected)
        assert np.all(np.abs(np.subtract(got, expected)) <= 1e-12 * (1 + np.abs(expected))), got


def contents(client, places=None):
    """What is stored: arrays, tables, and each matrix's product with a vector. Given places, only those are read."""
    found = [
        f"{collection}/{name}" for collection in ("arrays", "matrices", "tables") for name in client.names(collection)
    ]
    return {place: read(client, place) if places is None or place in places else None for place in found}


def read(client, place):
    collection, name = place.split("/")
    if collection == "tables":
        return client.get(f"/v1/{place}/data").json()["result"]
    return (
        client.read(name)
        if collection == "arrays"
        else client.post("/v1/spmv", SMALL, matrix=name, output="npy").array()
    )


def is_state(found, state):
    expected = {place: value for place, value in state.items() if value is not None}
    return found.keys() == expected.keys() and all(
        found[place] is None or np.array_equal(found[place], value @ SMALL if place.startswith("matrices") else value)
        for place, value in expected.items()
    )


class Restarts:
    """What a new daemon finds in a copy of the state folder, which is what a crash would leave."""

    def __init__(self, program, folder):
        self.program, self.folder, self.known = program, folder, {}

    def contents(self):
        files = frozenset((path, hash(path.read_bytes())) for path in self.folder.rglob("*") if path.is_file())
        if files not in self.known:
            copy = shutil.copytree(self.folder, self.folder.with_name(f"copy-{len(self.known)}"))
            settings = ("--devices=cpu", f"--state-dir={copy}")
            with start_daemon(self.program, *settings) as server, Client(server.address) as client:
                self.known[files] = contents(client)
            shutil.rmtree(copy)
        return self.known[files]


def restore(client, places):
    for place in places:
        if place in STORED:
            as_body = {"arrays": lambda values: values, "matrices": csr, "tables": lambda columns: {"data": columns}}
            body = as_body[place.split("/")[0]](STORED[place])
            client.request("PUT", f"/v1/{place}", body).success()
        else:
            client.request("DELETE", f"/v1/{place}").success()


def outcome_of(client, reply):
    """A reply's JSON, array or text. An asynchronous job, which has ended, is looked up and forgotten."""
    kind = reply.headers.get_content_type()
    if reply.status == 202:
        job = client.get(reply.headers["Location"]).json()
        client.request("DELETE", reply.headers["Location"]).success()
        assert job["state"] == ("failed" if "code" in job["reply"] else "done")
        return job["reply"]
    if reply.status >= 400:
        problem = strict_json(reply.body)
        reply.problem(problem["status"], problem["code"])
        assert reply.status != 503 or reply.headers["Retry-After"]
        return problem
    return reply.json() if kind == "application/json" else reply.array() if "npy" in kind else reply.body.decode()


def outline(outcome):
    """What must not differ between two right replies, although counters and the choice of rank do."""
    if isinstance(outcome, dict):
        return {key: outline(value) for key, value in outcome.items()}
    if isinstance(outcome, list) and outcome and isinstance(outcome[0], dict):
        return [outline(item) for item in outcome]
    if isinstance(outcome, str) and "\n" in outcome:
        return re.findall(r"^# TYPE.*", outcome, re.MULTILINE) or outcome
    return None


class Sweep:
    """One kind of request against one kind of fault."""

    def __init__(self, server, case, fault, restarts=None):
        self.server, self.plan, self.case, self.fault, self.restarts = server, server.plan, case, fault, restarts
        self.after = STORED | case.changes

    def attempt(self, client, fault, nth):
        """The outcome, or None where the daemon could only close the connection."""
        with self.plan.failing(fault, nth):
            try:
                reply = self.case.send(client)
            except http.client.IncompleteRead:
                assert self.plan.struck in (b"copy", b"drain"), "a reply was cut off"
                return None
            except ConnectionError:
                # The first two allocations come before the body, and closing on unread bytes resets the connection.
                unread = nth <= 2 and fault == Fault.ALLOCATION and self.case.body is not None
                # Once a histogram is stored, it is too late to refuse it for the memory that its edges' stream needs.
                too_late = self.case is CASES["store-bins"] and self.plan.struck == b"malloc"
                assert unread or too_late or self.plan.struck.startswith(b"MHD_"), "there was no reply"
                return None
        return outcome_of(client, reply)

    def succeed(self, client):
        outcome = self.attempt(client, Fault.NONE, 0)
        assert_matches(outcome, self.case.answer)
        if self.case.changes:
            self.check_store(client, [self.after])
            restore(client, self.case.changes)
        return outcome

    def check_store(self, client, states):
        """Gives which of the states the store is in."""
        found = contents(client, self.case.changes)
        state = next((state for state in states if is_state(found, state)), None)
        assert state, found
        assert not self.restarts or is_state(self.restarts.contents(), state)
        return state

    def is_failure(self, outcome):
        return isinstance(outcome, dict) and outcome.get("status", 0) >= 500

    def judge(self, outcome, model):
        """Checks a right answer or a fitting problem, and gives the states that the store may now be in."""
        if outcome is None:
            return [STORED, self.after]
        if self.is_failure(outcome):
            assert self.plan.struck, outcome
            assert PROBLEMS[self.fault].get(outcome["code"]) == outcome["status"], outcome
            return [STORED]
        if isinstance(outcome, dict) and any(map(self.is_failure, outcome.get("results", []))):
            self.judge_batch(outcome["results"])
        else:
            assert_matches(outcome, self.case.answer)
            assert outline(outcome) == outline(model)
        return [self.after]

    def judge_batch(self, results):
        for result, answer in zip(results, self.case.answer["results"], strict=True):
            if self.is_failure(result):
                self.judge(result, None)
            else:
                assert_matches(result, answer)

    def step(self, nth, model):
        """Gives the name of the call that failed, the outcome, and what the daemon then holds."""
        with Client(self.server.address) as client:
            outcome = self.attempt(client, self.fault, nth)
            struck, states = self.plan.struck.decode(), self.judge(outcome, model)
            if self.case.changes and self.check_store(client, states) is self.after:
                restore(client, self.case.changes)
            assert client.reduce("sum", "large") == LARGE.sum()
            held = holdings(self.server, client)
        return struck, outcome, held

    def begin(self):
        """Gives a reply without a fault, and what the daemon holds once it has made all that it makes on first use."""
        with Client(self.server.address) as client:
            restore(client, STORED.keys() | contents(client, ()).keys())
            model = self.succeed(client)
            return model, holdings(self.server, client)

    def run(self):
        """Gives how many calls the request makes."""
        model, level = self.begin()
        for nth in itertools.count(1):
            with self.noting(nth):
                struck, outcome, held = self.step(nth, model)
                if outcome is None and self.case.headers == ASYNC:
                    # The job is kept for its ten minutes, though nobody has learnt where.
                    level["host blocks"] = held["host blocks"]
                if held != level:
                    self.await_level(level)
            if not struck:
                break
        with Client(self.server.address) as client:
            assert is_state(contents(client), STORED)
        return nth - 1

    def await_level(self, level):
        """A connection that the daemon closed itself may not be tidied away yet."""
        with suppress(TimeoutError):
            wait_until(lambda: holdings(self.server, Client(self.server.address)) == level, "the daemon to let go")
        assert holdings(self.server, Client(self.server.address)) == level

    @contextmanager
    def noting(self, nth):
        try:
            yield
        except BaseException:
            print(f"Call {nth} was to fail. The log ends:\n{self.server.log()[-3000:]}")
            raise


class SweepAfterFailure(Sweep):
    """Each attempt follows a failed job, so it begins by restarting the ranks."""

    def attempt(self, client, fault, nth):
        if nth:
            super().attempt(client, fault, 1)
        return super().attempt(client, fault, nth)


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for name, data in FILES.items():
        (folder / name).write_bytes(data)
    return folder


@pytest.fixture(scope="class")
def faulty(request, program, communicator, data_dir, tmp_path_factory):
    """Each class has one daemon, since two on a GPU slow each other."""
    folder = tmp_path_factory.mktemp("faults") / "state"
    settings = [*communicator.resized(request.cls.ranks).settings(), f"--data-dir={data_dir}", "--memory-limit=1G"]
    settings += ["--cpu-threads=1", "--shard-min=0" if request.cls.ranks > 1 else f"--state-dir={folder}"]
    with start_faulty(program, folder.parent, *settings) as server:
        yield server, Restarts(program, folder) if request.cls.ranks == 1 else None


def sweep(faulty, name, fault):
    server, restarts = faulty
    assert Sweep(server, CASES[name], fault, restarts).run() > 0


def with_quick(names):
    return [pytest.param(name, marks=[pytest.mark.quick] * (name in QUICK)) for name in names]


class TestOneRankWithAStateFolder:
    ranks = 1

    @pytest.mark.parametrize("name", CASES)
    def test_any_allocation_may_fail(self, faulty, name):
        sweep(faulty, name, Fault.ALLOCATION)

    @pytest.mark.parametrize("name", with_quick(ON_DEVICES))
    def test_any_device_call_may_fail(self, faulty, name):
        sweep(faulty, name, Fault.DEVICE)

    @pytest.mark.parametrize("name", WRITES)
    def test_any_disk_call_may_fail(self, faulty, name):
        sweep(faulty, name, Fault.DISK)

    def test_any_allocation_may_fail_while_a_finished_job_is_read(self, faulty):
        server, _ = faulty
        with Client(server.address) as client:
            with server.plan.failing(Fault.NONE, 0):
                location = client.post("/v1/scan", LARGE, op="sum", headers=ASYNC).headers["Location"]
            hang_up(client)
            case = Case("GET", location, answer={"state": "done", "reply": {"result": LARGE.cumsum()}})
            assert Sweep(server, case, Fault.ALLOCATION).run() > 0
            client.request("DELETE", location).success()


class TestThreeRanks:
    ranks = 3

    @pytest.mark.parametrize("name", ACROSS_RANKS)
    def test_any_allocation_may_fail(self, faulty, name):
        sweep(faulty, name, Fault.ALLOCATION)

    @pytest.mark.parametrize("name", with_quick(ACROSS_RANKS))
    def test_any_device_call_may_fail(self, faulty, name):
        sweep(faulty, name, Fault.DEVICE)

    @pytest.mark.quick
    def test_the_restart_after_a_failed_job_may_fail_too(self, faulty):
        server, _ = faulty
        usual = Sweep(server, CASES["filter"], Fault.DEVICE).run()
        # A sweep ends early if the health monitor happens to restart the ranks before the request can.
        assert any(SweepAfterFailure(server, CASES["filter"], Fault.DEVICE).run() > usual for _ in range(3))
