"""top, bottom and their indices, against a stable sort of the exact values."""

import io
import math

import numpy as np
import pytest

from tests.api.queries.asking import ask, put_table, refusal, same, send
from tests.api.tables.tables import read
from tests.harness.client import Client
from tests.harness.dtypes import DTYPES, FLOATS, NUMPY_TYPES, as_dtype

# From here on, only the tiles with the best extremes are searched.
NARROWED = 2**20
SPECIAL = [math.nan, -math.nan, math.inf, -math.inf, 0.0, -0.0, 1e18, -1e18]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def draw(random, dtype, count, pattern="mixed"):
    if dtype in FLOATS:
        values = random.normal(size=count) * 50
        values = values.round(-1) if pattern == "ties" else values
        places = random.integers(0, count, min(count // 4, 24))
        values[places] = random.choice(SPECIAL, len(places))
    elif dtype == "bool":
        values = random.random(count) < 0.5
    else:
        limits = np.iinfo(NUMPY_TYPES[dtype])
        values = random.integers(limits.min, limits.max, count, NUMPY_TYPES[dtype], endpoint=True)
        values = (
            random.choice(np.array([limits.min, 1, 7, limits.max], values.dtype), count)
            if pattern == "ties"
            else values
        )
    if pattern in ("rising", "falling"):
        values = np.sort(values)[:: 1 if pattern == "rising" else -1]
    with np.errstate(over="ignore"):
        return as_dtype(np.full_like(values, 1) if pattern == "constant" else values.copy(), dtype)


def best_places(values, k, smallest, used=None):
    """Along the last axis, with -1 for a null. numpy sorts NaN last, and takes -0 for 0."""
    values = np.asarray(values)
    used = np.ones(values.shape, bool) if used is None else used
    if smallest:
        order = np.argsort(values, kind="stable")
    else:
        order = values.shape[-1] - 1 - np.argsort(values[..., ::-1], kind="stable")[..., ::-1]
    order = np.take_along_axis(order, np.argsort(~np.take_along_axis(used, order, -1), kind="stable"), -1)[..., :k]
    places = np.where(np.take_along_axis(used, order, -1), order, -1)
    return np.concatenate([places, np.full((*places.shape[:-1], k - places.shape[-1]), -1)], -1)


def fetch(client, select, **parameters):
    return send(client, select, output="npy", **parameters).array()


def check_top(client, values, ks, operand="x", used=None, axis=None, **parameters):
    """`values` and `used` have the reduced axis last."""
    values = np.asarray(values)
    for name in ("top", "bottom"):
        ranked = best_places(values, max(ks), name == "bottom", used)
        for k in ks:
            call, places = f"{name}({operand}, {k}, axis={axis})", ranked[..., :k]
            assert np.array_equal(fetch(client, f"arg{call}", fill=-1, **parameters), places), call
            expected = np.where(places < 0, values.dtype.type(1), np.take_along_axis(values, places, -1))
            found = fetch(client, call, fill=1, **parameters)
            assert np.array_equal(found, expected, equal_nan=True), call
            assert np.array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0])), call


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_is_ranked_exactly_and_kept(daemon, dtype):
    random = np.random.default_rng(DTYPES.index(dtype))
    for count, pattern in [(5, "mixed"), (2500, "mixed"), (1500, "ties")]:
        values = draw(random, dtype, count, pattern)
        daemon.store("x", values)
        check_top(daemon, values, [7, 40])
    assert send(daemon, "top(x, 2) as t, argtop(x, 2) as i").json()["dtype"] == {"t": dtype, "i": "i64"}


@pytest.mark.parametrize(
    ("dtype", "pattern"),
    [("i16", "ties"), *(slow(*case) for case in [("f32", "mixed"), ("f64", "rising"), ("f16", "constant")])],
)
def test_long_arrays(either_daemon, dtype, pattern):
    values = draw(np.random.default_rng(1), dtype, NARROWED + 1237, pattern)
    either_daemon.store("x", values)
    check_top(either_daemon, values, [10, 1000])


@pytest.mark.parametrize("dtype", ["i32", slow("f64"), slow("bf16"), slow("u16")])
def test_long_arrays_whose_best_are_scattered_or_in_the_ragged_end(daemon, dtype):
    random = np.random.default_rng(5)
    values = draw(random, dtype, NARROWED + 301)
    values[-1], values[-2] = np.sort(values)[[-3, 2]]
    daemon.store("x", values)
    check_top(daemon, values, [1, 7, 600])
    if dtype == "f64":
        daemon.store("used", used := random.random(len(values)) < 0.01)
        check_top(daemon, values, [7, 600], used=~np.isnan(values), nan="omit")
        check_top(daemon, values, [7, 600], used=used, where="used")


@pytest.mark.parametrize("count", [3000, slow(NARROWED + 77)])
def test_nulls_and_omitted_nan_never_win_even_where_little_else_is_left(either_daemon, count):
    random = np.random.default_rng(count)
    values = np.full(count, np.nan, np.float32)
    values[random.integers(0, count, 25)] = random.choice([-np.inf, np.inf, 2, 3], 25)
    used = np.arange(count) > count // 2
    used[random.integers(0, count, 9)] = True
    either_daemon.store("x", values)
    either_daemon.store("used", used)
    check_top(either_daemon, values, [32, 33])
    check_top(either_daemon, values, [32, 33], used=~np.isnan(values), nan="omit")
    check_top(either_daemon, values, [32, 33], "where(used, x, null)", used)
    check_top(either_daemon, values, [32, 33], used=used & ~np.isnan(values), where="used", nan="omit")


@pytest.mark.parametrize(
    ("rows", "length", "ks"),
    [(70, 3, [2, 5]), (65, 13, [1, 13]), (90, 100, [2, 70]), slow(64, 2700, [3, 300]), (5, 1500, [32, 33, 1600])],
)
def test_each_row_and_each_column(either_daemon, rows, length, ks):
    random = np.random.default_rng(rows)
    values = draw(random, "f32", rows * length, "ties").reshape(rows, length)
    either_daemon.store("x", values)
    check_top(either_daemon, values, ks, axis=1)
    either_daemon.store("x", values.T.copy())
    check_top(either_daemon, values, ks, used=~np.isnan(values), axis=0, nan="omit")


@pytest.mark.slow
def test_long_rows(either_daemon):
    values = draw(np.random.default_rng(2), "i16", 71 * 15_001).reshape(71, -1)
    either_daemon.store("x", values)
    check_top(either_daemon, values, [3], axis=-1)
    check_top(either_daemon, values[:, :-1].reshape(3, -1), [50], "reshape(x[:, :-1], (3, -1))", axis=1)


def test_many_columns_that_each_span_the_ranks(either_daemon):
    values = draw(np.random.default_rng(5), "i8", 6 * 70_000).reshape(6, -1)
    either_daemon.store("x", values)
    best = np.sort(values, axis=0)[:-3:-1].T
    assert np.array_equal(fetch(either_daemon, "top(x, 2, axis=0)"), best)
    positive = fetch(either_daemon, "top(where(x > 0, x, null), 2, axis=0)", fill=0)
    assert np.array_equal(positive, np.maximum(best, 0))


def test_tops_along_the_two_axes_of_a_square_stay_apart(daemon):
    daemon.store("x", np.array([[1, 2], [3, 4]]))
    found = ask(daemon, "top(x, 1, axis=0) as down, top(x, 1, axis=1) as across")
    assert found == {"down": [[3], [4]], "across": [[2], [4]]}


def test_several_axes_count_in_c_order_and_k_is_the_last_axis(daemon):
    values = draw(np.random.default_rng(3), "i8", 4 * 5 * 6).reshape(4, 5, 6)
    daemon.store("x", values)
    check_top(daemon, values.ravel(), [4])
    check_top(daemon, values.transpose(1, 0, 2).reshape(5, -1), [4], axis=(0, 2))
    check_top(daemon, values.transpose(0, 2, 1), [4], axis=1)
    assert send(daemon, "top(x[:0], 3, axis=1)").json()["shape"] == [0, 6, 3]
    assert ask(daemon, "top(x[:0, 0, :2], 2, axis=0)") == [[None, None], [None, None]]


@pytest.mark.parametrize(("groups", "count", "k"), [(400, 3000, 2), (30, 4000, 256), (4, 40_000, 200), (900, 9000, 3)])
def test_each_group(either_daemon, groups, count, k):
    random = np.random.default_rng(groups)
    keys = np.where(random.random(count) < 0.5, groups // 2, random.integers(0, groups, count))
    values, used = draw(random, "f64", count, "ties"), random.random(count) < 0.8
    for name, array in {"key": keys, "x": values, "used": used}.items():
        either_daemon.store(name, array)
    for name, nan in [("top", "propagate"), ("bottom", "omit")]:
        operands = f"(where(used, x, null), {k})"
        found = ask(either_daemon, f"{name}{operands} as v, arg{name}{operands} as i", by="key", nan=nan)
        assert found["key"] == np.unique(keys).tolist()
        for key, best, places in zip(*found.values(), strict=True):
            rows = np.flatnonzero((keys == key) & used & ~(np.isnan(values) & (nan == "omit")))
            expected = [None if at < 0 else rows[at] for at in best_places(values[rows], k, name == "bottom")]
            assert places == expected
            assert same(best, [None if row is None else values[row] for row in expected])


@pytest.fixture
def trips(daemon):
    columns = {
        "city": ["Oslo", "Bern", "Oslo", None, "Bern", "Oslo", "Zug"],
        "km": [4, 10, 1, 7, None, 4, 9],
        "day": ["2031-01-03", "2031-01-01", None, "2030-12-31", "2031-02-01", "2031-01-09", "2031-01-02"],
    }
    put_table(daemon, "trips", columns)
    return daemon


@pytest.mark.once
@pytest.mark.parametrize(
    ("select", "parameters", "expected"),
    [
        ("top(city, 3)", {}, ["Zug", "Oslo", "Oslo"]),
        ("argbottom(city, 7)", {}, [1, 4, 0, 2, 5, 6, None]),
        ("bottom(day, 2)", {}, ["2030-12-31", "2031-01-01"]),
        ("argtop(km, 3)", {"where": "city == 'Oslo'", "start": 1}, [4, 1, None]),
        ("argtop(cumsum(km), 4)", {"where": "city == 'Oslo'"}, [5, 2, 0, None]),
        ("top(6 // (km - 1), 2)", {"where": "km > 99"}, [None, None]),
        ("top(km * 2 ** 0, 2)[1] - sum(bottom(km, 2))", {"where": "km < 10"}, 2),
        ("km - top(km, 3)", {"where": "city == 'Oslo'"}, [0, -3, 3]),
        ("dot(km, quantile(km, (0, 0.5, 1)))", {"where": "city == 'Oslo'"}, 24),
        ("top(km, k=2) + quantile(km, q=1, axis=0)", {}, [20, 19]),
        ("top(5, 2)", {}, [5, 5]),
        ("top(max(km), 2)", {}, [10, None]),
        ("count()", {"where": "km >= top(km, 3)[-1]"}, 3),
    ],
)
def test_among_other_expressions(trips, select, parameters, expected):
    assert ask(trips, select, table="trips", **parameters) == expected


@pytest.mark.once
def test_a_top_as_long_as_the_table_does_not_pair_with_the_rows_that_pass(trips):
    assert "[3] and [7]" in refusal(trips, "km - top(km, 7)", table="trips", where="city == 'Oslo'")


@pytest.mark.once
def test_the_values_of_a_group_can_be_indexed_and_computed_with(trips):
    select = "top(km, 2)[1] as second, top(km, 2) - min(km) as lead, bottom(day, 2)[::-1] as days, top(city, 1) as c"
    assert ask(trips, select, table="trips", by="city", where="not isnull(city)") == {
        "city": ["Bern", "Oslo", "Zug"],
        "second": [None, 4, None],
        "lead": [[0, None], [3, 3], [0, None]],
        "days": [["2031-02-01", "2031-01-01"], ["2031-01-09", "2031-01-03"], [None, "2031-01-02"]],
        "c": [["Bern"], ["Oslo"], ["Zug"]],
    }
    assert ask(trips, "top(km, 2) as t", table="trips", by="city", where="km > 99") == {"city": [], "t": []}
    assert "'Zug'" in send(trips, "i8(top(km, 2) * 15)", table="trips", by="city", where="km < 10").problem(
        422, "overflow"
    )


@pytest.mark.parametrize(("groups", "k"), [(3, 2), (2, 2), (3, 3), (1, 1), (1, 4), (2, 8)])
@pytest.mark.parametrize("where", [{}, {"where": "x > 0"}])
def test_each_of_k_values_combines_with_its_groups_one(daemon, groups, k, where):
    """In the last two cases k is also the number of rows."""
    keys = np.arange(groups)[:, None] * 10 + 2
    values = np.random.default_rng(k).permutation(4 * groups).reshape(groups, 4) + 1.0
    put_table(daemon, "t", {"g": np.tile(keys[:, 0], 4).tolist(), "x": values.T.ravel().tolist()})
    top = np.pad(-np.sort(-values), ((0, 0), (0, 4)), constant_values=math.nan)[:, :k]
    mean, median = values.mean(1, keepdims=True), np.median(values, 1, keepdims=True)
    expected = {
        f"top(x, {k}) * g": top * keys,
        f"g * 2 - top(x, {k})": keys * 2 - top,
        f"top(x, {k}) - mean(x)": top - mean,
        f"(sum(x) + g) * top(x, {k})": (4 * mean + keys) * top,
        f"top(x, {k}) - top(x, 1)": top - top[:, :1],
        f"(top(x, {k}) * g)[::-1]": (top * keys)[:, ::-1],
        f"(top(x, {k}) * g)[0]": (top * keys)[:, 0],
        f"maximum(g, top(x, {k}))": np.maximum(keys, top),
        f"coalesce(top(x, {k}), g)": np.where(np.isnan(top), keys, top),
        f"where(top(x, {k}) > 2, g, -g)": np.where(top > 2, keys, -keys),
        f"where(g > 2, top(x, {k}), g)": np.where(keys > 2, top, keys),
        f"coalesce(g in (12, top(x, {k})), false)": (keys == 12) | (keys == top),
        "quantile(x, [0.25, 0.75]) / median(x) + g": np.quantile(values, [0.25, 0.75], 1).T / median + keys,
    }
    got = ask(daemon, list(expected), table="t", by="g", **where)
    for select, numbers in expected.items():
        np.testing.assert_array_equal(np.array(got[select], float), numbers, select)


@pytest.mark.once
def test_any_key_combines_with_k_values(trips):
    query = {"table": "trips", "where": "km > 1 and not isnull(city)"}
    select = "top(city, 2) == city as same, where(top(km, 2) > 4, city, 'near') as far"
    assert ask(trips, select, **query, by="city", order="(top(km, 2) * (city != 'Bern'))[0] desc") == {
        "city": ["Zug", "Oslo", "Bern"],
        "same": [[True, None], [True, True], [True, None]],
        "far": [["Zug", "near"], ["near", "near"], ["Bern", "near"]],
    }
    assert ask(trips, "top(km, 2) - km // 5 as a, odd * top(km, 2) as b", **query, by="km // 5, km % 2 as odd") == {
        "km // 5": [0, 1, 2],
        "odd": [0, 1, 0],
        "a": [[4, 4], [8, None], [8, None]],
        "b": [[0, 0], [9, None], [0, None]],
    }


@pytest.mark.once
def test_k_values_a_row_are_k_columns_of_a_table(trips):
    query = {"table": "trips", "by": "city", "where": "km > 1"}
    columns = {"city": ["Bern", "Oslo", "Zug", None], "t.0": [10, 4, 9, 7], "t.1": [None, 4, None, None]}
    send(trips, "top(km, 2) as t", **query, store="best").success()
    assert read(trips, "best") == columns
    lines = send(trips, "top(km, 2) as t", **query, output="csv").success().body.decode().splitlines()
    assert lines == ["city,t.0,t.1", "Bern,10,", "Oslo,4,4", "Zug,9,", ",7,"]
    assert send(trips, "top(km, 2)", table="trips", store="two").json()["stored"] == "array"
    assert trips.read("two").tolist() == [10, 9]
    ipc = pytest.importorskip("pyarrow.ipc")
    stream = send(trips, "top(km, 2) as t", **query, output="arrow")
    if stream.status == 200:
        assert ipc.open_stream(io.BytesIO(stream.body)).read_all().to_pydict() == columns


@pytest.mark.once
@pytest.mark.parametrize(
    ("select", "by", "cause"),
    [
        ("top(km, 0)", None, "from 1 to"),
        ("argbottom(km, -1)", None, "not -1"),
        ("top(km, 1000000000000)", None, "from 1 to 1048576"),
        ("top(km, 2.5)", None, "whole number"),
        ("top(km, km)", None, "written out"),
        ("top(km)", None, "1 argument"),
        ("top(km, axis=0, k=2)", None, "k must be the second argument"),
        ("top(km, 257)", "city", "with by, k must be from 1 to 256"),
        ("sum(top(km, 2))", "city", "inside another"),
        ("top(km, 7) + km", "city", "one value a group"),
        ("top(km, 2) + km", "city", "one value a group"),
        ("(top(km, 7) + km)[0]", "city", "one value a group"),
        ("(sum(km) * km)[0]", "km", "so it has no axes"),
        ("top(km, 2) + bottom(km, 3)", "city", "the shapes [2] and [3] of each group's values"),
        ("top(km, 3) * km / quantile(km, [0, 1])", "km", "the shapes [3] and [2] of each group's values"),
        ("top(km, 2)[:, None]", "city", "one axis"),
    ],
)
def test_mistakes(trips, select, by, cause):
    assert cause in refusal(trips, select, table="trips", **({"by": by} if by else {}))


@pytest.mark.once
def test_a_top_needs_little_memory_and_a_sort_that_does_not_fit_is_refused(start):
    values = np.random.default_rng(4).permutation(2 * NARROWED).astype(np.float32)
    with start(f"--memory-limit={2 * values.nbytes}") as server, Client(server.address) as client:
        client.store("x", values)
        assert ask(client, "bottom(x, 1000)") == list(range(1000))
        assert ask(client, "x", order="x", limit=1000) == list(range(1000))
        send(client, "x", order="x").problem(507, "out_of_memory")
