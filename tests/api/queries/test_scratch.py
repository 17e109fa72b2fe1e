"""What needs a sort, with room for no more than its result and three times its input. It then goes in several parts."""

import io
from contextlib import contextmanager

import numpy as np
import pytest

from tests.api.conftest import tidy_client
from tests.api.queries.asking import ask, put_arrow, send
from tests.api.queries.test_top import best_places, check_top, draw
from tests.api.tables.tables import read

pyarrow = pytest.importorskip("pyarrow")
pytestmark = pytest.mark.once

ROWS = 2**20
LIMIT = 120 * 2**20


@pytest.fixture(scope="module", params=[1, 3], ids=["one-rank", "three-ranks"])
def limited_server(request, start, communicator):
    ranks = communicator.resized(request.param)
    with start(*ranks.settings(), "--shard-min=0", f"--memory-limit={LIMIT // request.param}") as server:
        yield server


@pytest.fixture
def client(limited_server):
    with tidy_client(limited_server) as client:
        yield client


@contextmanager
def tight_memory(client, result_bytes):
    """What is stored is the input."""
    client.store("ballast", np.zeros(max(LIMIT - 4 * client.memory("used") - result_bytes, 0) // 8))
    yield
    client.delete("ballast")


def put_columns(client, **columns):
    put_arrow(client, "t", pyarrow.table({name: pyarrow.array(values) for name, values in columns.items()}))


def check_columns(client, expected, **query):
    """A masked element is a null."""
    result_bytes = sum(values.nbytes + values.size * np.ma.is_masked(values) for values in expected.values())
    with tight_memory(client, result_bytes):
        table = pyarrow.ipc.open_stream(send(client, table="t", output="arrow", **query).success().body).read_all()
    assert table.column_names == list(expected)
    for name, values in expected.items():
        nulls = np.ma.getmaskarray(values)
        assert np.array_equal(table[name].is_null(), nulls), name
        np.testing.assert_array_equal(table[name].drop_null(), np.ma.getdata(values)[~nulls], name)


def with_nulls(random, values, share=0.1):
    return np.ma.array(values, mask=random.random(len(values)) < share)


def stable_order(values, descending=False):
    used = ~np.ma.getmaskarray(values)
    places = best_places(np.ma.getdata(values), used.sum(), not descending, used)
    return np.concatenate([places, np.flatnonzero(~used)])


@pytest.mark.parametrize(
    ("dtype", "pattern", "nulls"),
    [("f32", "mixed", 0), ("u8", "mixed", 0), ("f64", "ties", 0.4), ("i16", "constant", 0), ("i64", "falling", 0.01)],
)
def test_an_order_by_one_key(client, dtype, pattern, nulls):
    random = np.random.default_rng(1)
    values = with_nulls(random, draw(random, dtype, ROWS, pattern), nulls)
    put_columns(client, x=values)
    for descending, limit in [(False, ROWS), (True, ROWS // 3)]:
        expected = {"x": values[stable_order(values, descending)[:limit]]}
        check_columns(client, expected, select=["x"], order="x" + " desc" * descending, limit=limit)


def test_an_order_by_several_keys_keeps_ties_in_place_from_part_to_part(client):
    random = np.random.default_rng(2)
    first, second = with_nulls(random, random.integers(0, 2, ROWS, "u1")), draw(random, "f32", ROWS, "ties")
    numbers = np.arange(ROWS, dtype="u4")
    put_columns(client, a=first, b=second, n=numbers)
    rows = stable_order(second, descending=True)
    rows = rows[stable_order(first[rows])]
    check_columns(client, {"a": first[rows], "n": numbers[rows]}, select="a, n", order="a, b desc")
    check_columns(client, {"n": numbers[rows[rows % 9 > 0]]}, select=["n"], order="a, b desc", where="n % 9 > 0")


def test_an_order_of_wide_rows(client):
    values = np.random.default_rng(3).integers(0, 256, (1001, 4099), "u1")
    client.store("x", values)
    with tight_memory(client, values.nbytes):
        reply = send(client, "x", order="x[:, 0]", output="npy").success()
    assert np.array_equal(np.load(io.BytesIO(reply.body)), values[np.argsort(values[:, 0], kind="stable")])


@pytest.mark.parametrize(
    ("dtype", "shape", "k"),
    [
        ("f32", (ROWS,), ROWS // 4),
        ("u8", (2 * ROWS,), ROWS // 4),
        ("f64", (61, 9001), 2000),
        ("i16", (3, 400_000), 9000),
    ],
)
def test_a_top_with_a_large_k(client, dtype, shape, k):
    values = draw(np.random.default_rng(4), dtype, np.prod(shape), "ties").reshape(shape)
    client.store("x", values)
    with tight_memory(client, values.size // shape[-1] * k * 8):
        check_top(client, values, [k], axis=-1)


def test_a_top_in_parts_ends_with_nulls(client):
    random = np.random.default_rng(5)
    values = with_nulls(random, np.where(random.random(ROWS) < 0.2, np.nan, random.normal(size=ROWS)).astype("f4"), 0.3)
    put_columns(client, x=values)
    k, used = ROWS - 5, ~values.mask & ~np.isnan(values.data)
    with tight_memory(client, 9 * k):
        check_top(client, values.data, [k], used=used, table="t", nan="omit")


KEYS = {
    "few": lambda random: random.integers(0, 100, ROWS, "u1"),
    "many": lambda random: random.integers(0, ROWS // 4, ROWS, "i4"),
    "distinct": lambda random: random.integers(-(2**63), 2**63, ROWS),
    "heavy": lambda random: np.where(random.random(ROWS) < 0.7, 500, random.integers(0, 1000, ROWS)).astype("i2"),
    "periodic": lambda random: (np.arange(ROWS) % 2).astype("u1"),
    "mostly-null": lambda random: with_nulls(random, random.integers(0, 50, ROWS, "i1"), 0.8),
    "mostly-nan": lambda random: np.where(random.random(ROWS) < 0.6, np.nan, draw(random, "f32", ROWS, "ties")),
}


def order_statistics_by(keys, values):
    _, codes = np.unique(np.ma.getdata(keys), return_inverse=True)
    codes = np.where(np.ma.getmaskarray(keys), len(codes), codes)
    rows = np.lexsort((values, codes))
    starts = np.flatnonzero(np.diff(codes[rows], prepend=-1))
    counts, ordered = np.diff(starts, append=len(rows)), values[rows]
    is_new = (np.diff(codes[rows], prepend=-1) != 0) | (np.diff(ordered, prepend=ordered[0]) != 0)
    return {
        "k": keys[rows[starts]],
        "median(x)": (ordered[starts + (counts - 1) // 2].astype(float) + ordered[starts + counts // 2]) / 2,
        "nunique(x)": np.add.reduceat(is_new.astype(np.int64), starts),
        "argbottom(x, 1).0": rows[starts],
        "argmin(x)": rows[starts],
    }


@pytest.mark.parametrize("kind", KEYS)
def test_order_statistics_by_key(client, kind):
    random = np.random.default_rng(6)
    keys, values = KEYS[kind](random), random.integers(-9999, 9999, ROWS).astype("f4")
    put_columns(client, k=keys, x=values)
    select = "median(x), nunique(x), argbottom(x, 1), argmin(x)"
    check_columns(client, order_statistics_by(keys, values), select=select, by="k")
    passing = order_statistics_by(keys[values > -5000], values[values > -5000])
    expected = {name: passing[name] for name in ("k", "median(x)")}
    check_columns(client, expected, select="median(x)", by="k", where="x > -5000")


def test_a_single_large_group_of_narrow_values(client):
    values = with_nulls(np.random.default_rng(7), (np.arange(ROWS) % 251).astype("u1"), 0.5)
    put_columns(client, k=np.ones(ROWS, bool), x=values)
    first = stable_order(values, descending=True)[:1]
    expected = {"k": np.array([True]), "argmax(x)": first, "argtop(x, 1).0": first, "count()": np.array([ROWS])}
    check_columns(client, expected, select="argmax(x), argtop(x, 1), count()", by="k")
    send(client, "argmax(x), argtop(x, 1)", table="t", by="k", store="best").success()
    assert read(client, "best") == {"k": [True], "argmax(x)": first.tolist(), "argtop(x, 1).0": first.tolist()}


def test_expressions_of_a_large_group_are_not_copied(client):
    random = np.random.default_rng(8)
    keys = np.where(random.random(ROWS) < 0.9, 3, random.integers(0, 7, ROWS)).astype("u1")
    values = np.ma.array(random.integers(-99, 99, ROWS, "i1"), mask=(keys == 5) | (random.random(ROWS) < 0.1))
    put_columns(client, k=keys, x=values)
    groups = [values[keys == key].compressed().astype(int) for key in range(7)]
    select = "first(x + 1) as a, last(x * 2) as b, prod(x % 2 * 2 - 1) as c, sum(x * x) as d, count() as n"
    with tight_memory(client, 0):
        assert ask(client, select, table="t", by="k") == {
            "k": list(range(7)),
            "a": [group[0] + 1 if group.size else None for group in groups],
            "b": [group[-1] * 2 if group.size else None for group in groups],
            "c": [np.prod(group % 2 * 2 - 1) for group in groups],
            "d": [np.sum(group * group) for group in groups],
            "n": np.bincount(keys).tolist(),
        }
    assert "group at index 2" in send(
        client, "prod(where(k == 3, 2, 1)), median(x)", table="t", by="k", where="k > 0"
    ).problem(422, "overflow")


def test_an_overflow_in_a_late_part_names_its_group(client):
    keys = np.arange(ROWS, dtype="i4") // 2
    values = np.where(keys == 500_000, 2**62, 1)
    put_columns(client, k=keys, x=values)
    assert "500000" in send(client, "median(x), sum(x)", table="t", by="k").problem(422, "overflow")


def test_ewma_of_narrow_values(client):
    client.store("x", np.full(ROWS, 7, "u1"))
    with tight_memory(client, 8 * ROWS):
        assert ask(client, "max(abs(ewma(x, 0.01) - 7))") < 1e-11
