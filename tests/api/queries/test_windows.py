"""Windows, ewma, shift and diff, against exact arithmetic."""

import math
import zlib
from fractions import Fraction

import numpy as np
import pytest

from tests.api.queries.asking import ask, put_table, same, send
from tests.harness.dtypes import DTYPES, FLOATS, as_dtype
from tests.harness.windows import WINDOW_OPS, weighted_means, windows_of

# Each side of a run, of a tile, and of the first window that needs the table: on a GPU, and then on the CPU.
EDGES = [1, 2, 3, 7, 8, 14, 15, 16, 29, 30, 31, 479, 480, 481, 959, 960, 63, 64, 65, 128, 2047, 2048, 2049, 4096, 4097]


def sprinkled(numbers, values, others, share):
    return np.where(numbers.random(values.size) < share, numbers.choice(others, values.size), values)


KINDS = {
    "normal": lambda numbers, n: numbers.normal(size=n),
    "ties": lambda numbers, n: numbers.choice([-0.0, 0.0, 0.1, 1.0, 1 + 2**-52], n),
    "sorted": lambda numbers, n: np.sort(numbers.lognormal(0, 9, n)),
    "constant": lambda _, n: np.full(n, 0.1),
    "offset": lambda numbers, n: 1e15 + numbers.normal(size=n),
    "outliers": lambda numbers, n: sprinkled(numbers, numbers.normal(size=n), [1e18, -1e18], 0.01),
    "NaN": lambda numbers, n: sprinkled(numbers, numbers.normal(size=n), [math.nan], 0.01),
    "infinities": lambda numbers, n: sprinkled(numbers, numbers.normal(size=n), [math.inf, -math.inf], 0.002),
    "cancelling": lambda numbers, n: np.resize([1e200, 1, 1e100, -1e200, -1e100], n)
    * np.repeat(numbers.normal(size=n), 5)[:n],
    "any size": lambda numbers, n: np.ldexp(numbers.uniform(-1, 1, n), numbers.integers(-1074, 1024, n)),
    "huge": lambda numbers, n: numbers.uniform(-1, 1, n) * 1.7e308,
    "subnormal": lambda numbers, n: numbers.integers(-9, 9, n) * 5e-324,
    "f32": lambda numbers, n: sprinkled(numbers, numbers.normal(size=n), [1e18, -1e18, 1e-44], 0.003).astype(
        np.float32
    ),
    "f32 of any size": lambda numbers, n: np.ldexp(numbers.uniform(-1, 1, n), numbers.integers(-149, 128, n)).astype(
        np.float32
    ),
    "long integers": lambda numbers, n: 2**49 + numbers.integers(-(2**49), 2**49, n),
}


def seeded(*words):
    return np.random.default_rng(zlib.crc32(repr(words).encode()))


def stored(client, values, nulls):
    """An expression for the values with those nulls, and the same as nested lists."""
    client.store("x", values)
    if not nulls.any():
        return "x", np.asarray(values).astype(object)
    client.store("gaps", nulls)
    return "where(gaps, null, x)", np.where(nulls, None, np.asarray(values).astype(object))


def sequences(array, axis):
    return np.moveaxis(np.array(array, object), axis, -1).reshape(-1, np.shape(array)[axis]).tolist()


def is_right(got, expected, op):
    if got is None or expected is None or expected != expected:
        return same(got, expected)
    if op in ("var", "std") and math.isfinite(expected):
        return abs(got - expected) <= 1e-12 * expected + 5e-324
    return got == expected and math.copysign(1, got) == math.copysign(1, expected)


def check_windows(client, operand, numbers, op, window, axis=0):
    text, values = operand
    min_count = [None, int(numbers.integers(0, window + 1)), 1][numbers.integers(3)]
    ddof, omit = int(numbers.integers(2)) if op in ("var", "std") else 0, bool(numbers.integers(2))
    select = f"{op}({text}, window={window}, min_count={min_count}, axis={axis}{', ddof=1' * ddof})"
    if op in ("min", "max") and any(isinstance(value, float) for value in values.flat):
        select = f"f64({select})"
    found = ask(client, select, nan="omit" if omit else "propagate")
    for results, sequence in zip(sequences(found, axis), sequences(values, axis), strict=True):
        pairs = zip(results, windows_of(sequence, op, window, min_count, ddof, omit), strict=True)
        wrong = [(row, *pair) for row, pair in enumerate(pairs) if not is_right(*pair, op)]
        assert not wrong, (select, omit, len(wrong), wrong[:5])


def check_ewma(client, operand, alpha, omit=False, axis=0):
    text, values = operand
    found = ask(client, f"ewma({text}, {alpha}, axis={axis})", nan="omit" if omit else "propagate")
    for results, sequence in zip(sequences(found, axis), sequences(values, axis), strict=True):
        largest = 0
        for row, (got, expected) in enumerate(zip(results, weighted_means(sequence, alpha, omit), strict=True)):
            largest = max(largest, abs(sequence[row]) if sequence[row] and math.isfinite(sequence[row]) else 0)
            assert same(got, expected) or abs(got - expected) <= 1e-12 * largest + 1e-321, (alpha, omit, row)


def check_shift(client, operand, distance, axis=0):
    text, values = operand
    is_float = any(isinstance(value, float) for value in values.flat)
    found = ask(client, f"{'f64' * is_float}(shift({text}, {distance}, axis={axis}))")
    for results, sequence in zip(sequences(found, axis), sequences(values, axis), strict=True):
        rows = range(len(sequence))
        assert same(results, [sequence[row - distance] if row - distance in rows else None for row in rows]), distance


def check_kind(client, kind, seed, windows):
    numbers = seeded(kind, seed)
    for turn, window in enumerate(windows):
        size = int(window + numbers.integers(1, 700))
        operand = stored(client, KINDS[kind](numbers, size), numbers.random(size) < 0.05 * (turn % 2))
        for op in WINDOW_OPS:
            check_windows(client, operand, numbers, op, window)


@pytest.mark.parametrize("kind", KINDS)
def test_each_window_is_a_reduction_of_its_own(daemon, kind):
    numbers = seeded(kind)
    check_kind(
        daemon,
        kind,
        0,
        [int(numbers.integers(2, 15)), int(numbers.integers(15, 300)), int(numbers.integers(300, 1500))],
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_windows_at_the_edges_of_runs_and_tiles(daemon, kind):
    check_kind(daemon, kind, 1, EDGES)


@pytest.mark.parametrize("window", [5, 100, 700, 4200])
def test_no_value_outside_a_window_changes_a_bit_of_it(daemon, window):
    numbers = seeded(window)
    values, row = numbers.normal(size=3 * window), window + int(numbers.integers(window))
    select = f"var(x, window={window}) as v, mean(x, window={window}) as m"
    daemon.store("x", values)
    plain = ask(daemon, select)
    for outlier in (1e18, 1e-300, math.nan):
        values[row] = outlier
        daemon.store("x", values)
        for name, results in ask(daemon, select).items():
            assert results[:row] + results[row + window :] == plain[name][:row] + plain[name][row + window :]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_has_windows(daemon, dtype):
    numbers = seeded(dtype)
    if dtype in FLOATS:
        values = as_dtype(sprinkled(numbers, numbers.normal(0, 9, 600), [math.nan, -math.inf, 0, -0.0], 0.01), dtype)
    else:
        values = as_dtype(numbers.integers(0, 2) + numbers.integers(-(2**55), 2**55, 600), "i64")
        values = (
            values > 0
            if dtype == "bool"
            else (abs(values) if dtype == "u64" else values).astype(as_dtype([], dtype).dtype)
        )
    operand = stored(daemon, values, numbers.random(600) < 0.02 * numbers.integers(2))
    for op in WINDOW_OPS:
        check_windows(daemon, operand, numbers, op, int(2 ** numbers.uniform(1, 7.5)))
    check_ewma(daemon, operand, 0.1, omit=True)
    check_shift(daemon, operand, int(numbers.integers(-40, 40)))


@pytest.mark.parametrize(
    ("shape", "axis", "window"),
    [
        ((70, 9), 1, 4),
        ((9, 101), 1, 33),
        ((3, 1100), 1, 1000),
        ((40, 37), 0, 5),
        ((2, 300, 3), 1, 250),
        ((1200, 2), 0, 1100),
    ],
)
def test_windows_run_along_any_axis(either_daemon, shape, axis, window):
    numbers = seeded(shape)
    values = KINDS["cancelling" if window > 200 else "outliers"](numbers, math.prod(shape)).reshape(shape)
    operand = stored(either_daemon, values, numbers.random(shape) < 0.01 * (window % 2))
    for op in ("mean", "var", "max"):
        check_windows(either_daemon, operand, numbers, op, window, axis)
    check_ewma(either_daemon, operand, 1 / window, axis=axis)
    check_shift(either_daemon, operand, window if window % 2 else -window, axis)


@pytest.mark.parametrize("size", [200_003, pytest.param(6_000_011, marks=pytest.mark.slow)])
def test_a_window_may_be_longer_than_a_shard(either_daemon, size):
    """Units of 2^-10, beside large terms that cancel in every window that holds a multiple of four rows."""
    numbers = seeded(size)
    units, window = numbers.integers(-(2**20), 2**20, size), int(size * numbers.uniform(0.7, 0.8)) // 8 * 8
    large = np.resize([1e200, 0, 1e100, 0, -1e200, 0, -1e100, 0], size)
    units[large != 0] = 0
    either_daemon.store("x", units / 1024)
    either_daemon.store("large", large)

    def result(select):
        return either_daemon.post("/v1/query", select=f"{select}[{window - 1}:]", output="npy").array()

    sums, squares = (np.cumsum(np.r_[0, terms]) for terms in (units, units**2))
    sums, squares = sums[window:] - sums[:-window], squares[window:] - squares[:-window]
    assert np.array_equal(result(f"sum(x, window={window})"), sums / 1024)
    assert np.array_equal(result(f"mean(x + large, window={window})"), sums / 1024 / window)
    assert np.array_equal(result(f"sum(i32(x * 1024), window={window})"), sums)
    assert np.allclose(result(f"var(x, window={window})") * 2**20, squares / window - (sums / window) ** 2, 1e-12, 0)
    halves = np.maximum.accumulate(units[:window][::-1])[::-1], np.maximum.accumulate(units[window - 1 :])
    assert np.array_equal(result(f"max(f32(x), window={window})") * 1024, np.maximum(halves[0][: len(sums)], halves[1]))
    assert np.array_equal(result(f"shift(x, {window - 1})") * 1024, units[: len(sums)])


@pytest.mark.parametrize("window", [3, 6, 48, 100, 640, 5120])
def test_a_mean_that_is_a_tie_rounds_to_even(daemon, window):
    """Every mean is a whole number of last places and a share of one, which is often a half."""
    places = 2**52 + seeded(window).integers(0, 4, 3 * window + 3000) * (window // 2)
    totals = np.cumsum([0, *places.tolist()], dtype=object)
    daemon.store("x", places * 2.0**-40)
    means = ask(daemon, f"mean(x, window={window})")[window - 1 :]
    assert means == [total / (window * 2**40) for total in totals[window:] - totals[:-window]]


@pytest.mark.parametrize("size", [200_000, pytest.param(20_000_000, marks=[pytest.mark.slow, pytest.mark.once])])
@pytest.mark.parametrize(("dtype", "bits"), [("f8", 53), ("f4", 24)])
@pytest.mark.parametrize("window", [130, 1000, 1900, 8100])
def test_a_long_sequence_changes_its_scale_and_has_outliers(daemon, size, dtype, bits, window):
    """So a tile's grid is not always that of the tile a window before, and some tiles have none that suits them."""
    numbers = seeded(size, window)
    scales = np.repeat(numbers.integers(-45, 5, size // 5000), 5000)
    values = np.ldexp(numbers.integers(-(2**bits) // 8, 2**bits, size), scales).astype(dtype)
    outliers = numbers.integers(0, size, 12)
    values[outliers] = numbers.choice([1e35, -1e35, 1e-30], len(outliers))
    daemon.store("x", values)
    rows = np.concatenate([numbers.integers(0, size, 40), outliers - 1, outliers + window - 1, outliers + window])
    found = {op: send(daemon, f"{op}(x, window={window})", output="npy").array() for op in ("sum", "mean", "var")}
    for row in rows[(rows >= window) & (rows < size)]:
        held = values[row - window + 1 : row + 1].astype(float)
        total = math.fsum(held)
        rest = math.fsum([*held, -total])
        exact = Fraction(total) + Fraction(rest) + Fraction(math.fsum([*held, -total, -rest]))
        assert (found["sum"][row], found["mean"][row]) == (total, float(exact / window)), row
        assert is_right(found["var"][row], np.var(held), "var"), row


@pytest.mark.parametrize(
    ("shape", "window"),
    [
        ((1, 70_001, 1), 5999),
        ((3, 31_000, 1), 6008),
        ((2, 5000, 5), 1401),
        pytest.param((2, 4_500_011, 1), 5999, marks=[pytest.mark.slow, pytest.mark.once]),
    ],
)
def test_a_long_window_may_fit_many_times_in_a_sequence(either_daemon, shape, window):
    pandas = pytest.importorskip("pandas")
    numbers = seeded(shape)
    values = numbers.integers(-(2**18), 2**18, shape).astype(float)
    values[:, 1:][numbers.random(shape)[:, 1:] < 0.01] = math.nan
    either_daemon.store("x", values)
    columns = np.moveaxis(values, 1, 0).reshape(shape[1], -1)
    rolling = pandas.DataFrame(columns).rolling(window, min_periods=1)
    sums, greatest = rolling.sum(), rolling.max()

    def result(op, operand):
        select = f"{op}({operand}, window={window}, min_count=1, axis=1)"
        found = either_daemon.post("/v1/query", select=select, nan="omit", output="npy").array()
        return np.moveaxis(found, 1, 0).reshape(columns.shape)

    assert np.array_equal(result("sum", "x"), sums)
    assert np.array_equal(result("mean", "f32(x)"), sums / rolling.count())
    assert np.array_equal(result("max", "x"), greatest)
    assert np.array_equal(result("max", "f32(x)"), greatest)
    assert np.allclose(result("var", "x"), rolling.var(ddof=0), 1e-9, 0)


@pytest.mark.parametrize("kind", ["normal", "constant", "outliers", "NaN", "infinities", "huge", "long integers"])
def test_ewma_is_near_the_exact_mean(daemon, kind):
    numbers = seeded(kind)
    for turn, alpha in enumerate([numbers.uniform(0.01, 0.9), 1, 10 ** numbers.uniform(-6, -2), 1e-20]):
        size = int(numbers.integers(1, 2500))
        operand = stored(daemon, KINDS[kind](numbers, size), numbers.random(size) < 0.05 * (turn == 2))
        check_ewma(daemon, operand, alpha, omit=bool(numbers.integers(2)))


@pytest.mark.parametrize("size", [100_003, pytest.param(6_000_011, marks=pytest.mark.slow)])
def test_ewma_is_that_of_pandas(either_daemon, size):
    pandas = pytest.importorskip("pandas")
    values = seeded(size).normal(size=size).cumsum()

    def result(alpha, **parameters):
        return either_daemon.post("/v1/query", select=f"ewma(x, {alpha})", output="npy", **parameters).array()

    either_daemon.store("x", values)
    for alpha in (0.5, 2**-6, 2**-14, 2**-22):
        assert abs(result(alpha) - pandas.Series(values).ewm(alpha=alpha).mean()).max() <= 1e-12 * abs(values).max()
    spiked = np.where(np.arange(size) < size // 10, 1e18, 1.0)
    either_daemon.store("x", spiked)
    assert abs(result(2**-9)[size // 2 :] - 1).max() < 1e-12
    either_daemon.store("x", np.full(size, 0.1))
    assert (result(0.01) == 0.1).all()
    values[[7, size // 2]] = math.nan
    either_daemon.store("x", values)
    assert np.isnan(result(0.5)[7:]).all()
    assert np.allclose(result(0.25, nan="omit"), pandas.Series(values).ewm(alpha=0.25).mean(), 0, 1e-9)


def test_integer_windows_are_exact_or_refused(daemon):
    top = 2**64 - 1
    put_table(daemon, "t", {"i": [2**63 - 1, -(2**63), 2**63 - 1, 1], "u": [top, 0, top - 2, 1]}, u="u64")
    assert ask(daemon, "sum(i[:3], window=2)", table="t") == [None, -1, -1]
    assert ask(daemon, "sum(u, window=2)", table="t") == [None, top, top - 2, top - 1]
    assert ask(daemon, "mean(u, window=3)", table="t") == [None, None, (2 * top - 2) / 3, (top - 1) / 3]
    assert ask(daemon, "min(i, window=2)", table="t") == [None, -(2**63), -(2**63), 1]
    assert ask(daemon, "max(u, window=2)", table="t") == [None, top, top - 2, top - 2]
    assert "index 3" in send(daemon, "sum(i, window=2)", table="t").problem(422, "overflow")
    assert ask(daemon, "where(i == 1, 0, sum(i, window=2))", table="t") == [None, -1, -1, 0]
    send(daemon, "diff(i)", table="t").problem(422, "overflow")


def test_a_stored_window_has_nan_or_fill_for_its_nulls(daemon):
    daemon.store("x", np.array([1, 4, 2], np.float16))
    for select in ("mean(x, window=2)", "max(x, window=2)", "shift(x, 1)"):
        expected = np.array(ask(daemon, select), float)
        send(daemon, select, store="y").success()
        assert np.array_equal(daemon.read("y"), expected, equal_nan=True)
        send(daemon, select, store="y", fill=7).success()
        assert daemon.read("y").tolist() == [7, *expected[1:]]


def test_windows_see_the_rows_that_pass_and_keep_their_types(daemon):
    days = [f"2031-01-0{day}" for day in range(1, 6)]
    put_table(daemon, "t", {"v": [1, 50, 4, None, 9], "s": ["pear", "x", "fig", None, "plum"], "d": days})
    expected = {
        "sum(v, window=2, min_count=1)": [1, 5, 4, 9],
        "count(s, window=9)": [1, 2, 2, 3],
        "min(s, window=2, min_count=1)": ["pear", "fig", "fig", "plum"],
        "max(d, window=2)": [None, *days[2:]],
        "shift(s, -1)": ["fig", None, "plum", None],
        "shift(d, 9223372036854775807)": [None] * 4,
        "diff(v)": [None, 3, None, None],
        "diff(v, 3)": [None, None, None, 8],
        "ewma(v, 2 / (1 + 1))": [1, 4, None, 9],
    }
    assert ask(daemon, list(expected), table="t", where="s != 'x' or isnull(s)") == expected
    assert ask(daemon, "v", table="t", where="v > mean(v, window=2)") == [50]
    assert ask(daemon, "mean(v, window=2)", table="t", where="v > 99") == []
