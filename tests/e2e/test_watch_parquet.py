"""How watch reads Parquet, and --transform."""

from decimal import Decimal

import pytest
from rig.watch import FILE, with_arrow

TYPES = {
    "pa.array([True])": True,
    "pa.array([-128], pa.int8())": -128,
    "pa.array([-2**63])": -(2**63),
    "pa.array([2**64 - 1], pa.uint64())": 2**64 - 1,
    "pa.array([0.1], pa.float32())": Decimal("0.1"),
    "pa.array([0.1 + 0.2])": Decimal("0.30000000000000004"),
    "pa.array([1e300])": Decimal("1e300"),
    "pa.array([float('nan')])": "NaN",
    "pa.array([float('-inf')])": "-Infinity",
    "pa.array([Decimal('-0.05')], pa.decimal128(2, 2))": Decimal("-0.05"),
    f"pa.array([Decimal('{'9' * 28}.{'1' * 10}')])": Decimal(f"{'9' * 28}.{'1' * 10}"),
    "pa.array(['007 \\0 \"é\"'])": '007 \0 "é"',
    "pa.array(['b']).dictionary_encode()": "b",
    "pa.array([b'text'])": "text",
    "pa.array([b'\\xff\\0'], pa.binary(2))": "/wA=",
    "pa.array([dt.date(1, 2, 3)])": "0001-02-03",
    "pa.array([1001], pa.time32('ms'))": "00:00:01.001",
    "pa.array([1001], pa.time64('ns'))": "00:00:00.000001001",
    "pa.array([-1], pa.timestamp('ms'))": "1969-12-31T23:59:59.999",
    "pa.array([1], pa.timestamp('us', 'Asia/Tokyo'))": "1970-01-01T00:00:00.000001Z",
    "pa.array([1], pa.timestamp('ns'))": "1970-01-01T00:00:00.000000001",
    "pa.array([1], pa.timestamp('ns', 'UTC'))": "1970-01-01T00:00:00.000000001Z",
    "pa.array([[1, None]])": "[1,null]",
    "pa.array([{'a': [b'\\xff'], 'b\"': {'c': float('inf')}}])": (
        '{"a":["/w=="],"b\\"":{"c":"Infinity"}}'
    ),
    "pa.array([[(1, 'x')]], pa.map_(pa.int32(), pa.string()))": '{"1":"x"}',
}


def test_each_type_is_exact_and_a_null_drops_no_row(watch, work):
    with_arrow(
        f"columns = [{', '.join(TYPES)}]\n"
        "columns = [pa.concat_arrays([c, pa.nulls(1, c.type)]) for c in columns]\n"
        f"pq.write_table(pa.table(columns, {list(TYPES)!r}), 'a.parquet')",
        work,
    )
    watch.env["TZ"] = "America/Lima"
    assert watch.rows() == [TYPES, dict.fromkeys(TYPES)]


def test_int96_keeps_its_nanoseconds_or_is_refused(watch, work):
    with_arrow(
        "table = pa.table({'t': pa.array([1234], pa.timestamp('ns'))})\n"
        "pq.write_table(table, 'a.parquet', use_deprecated_int96_timestamps=True)\n"
        "pq.write_table(pa.table({'t': pa.array([1234], pa.time64('ns'))}), 'b.parquet')",
        work,
    )
    assert watch.rows() == [{"t": "1970-01-01T00:00:00.000001234"}, {"t": "00:00:00.000001234"}]
    assert watch("--transform", "SELECT * FROM records", status=1) == []
    assert watch.said.count("nanoseconds") == 2


def test_an_int96_that_overflowed_in_its_writer_is_refused(watch, work):
    with_arrow(
        "table = pa.table({'t': pa.array([-200_000_000 * 86_400], pa.timestamp('s'))})\n"
        "pq.write_table(table, 'a.parquet', use_deprecated_int96_timestamps=True)",
        work,
    )
    assert watch(status=1) == []
    assert "row 1: an INT96 time is out of range" in watch.said


def test_a_file_that_cannot_be_read_exactly_sends_nothing(watch, work):
    with_arrow(
        "pq.write_table(pa.table({'wide': [Decimal(10**50 + 1)]}), 'a.parquet')\n"
        "table = pa.table({'n': range(300_000)})\n"
        "pq.write_table(table, 'b.parquet', row_group_size=50_000, compression='gzip')",
        work,
    )
    whole = (work / "b.parquet").read_bytes()
    (work / "cut.parquet").write_bytes(whole[:-10])
    late = len(whole) * 9 // 10
    (work / "damaged.parquet").write_bytes(whole[:late] + bytes(20_000) + whole[late + 20_000 :])
    assert watch(status=1) == [{"n": n, FILE: "b.parquet"} for n in range(300_000)]
    assert "'wide' is a decimal" in watch.said and "cut short" in watch.said
    assert "'damaged.parquet' sends no records" in watch.said


def test_names_of_files_and_columns_are_only_names(watch, work):
    (work / "year=2027").mkdir()
    with_arrow("pq.write_table(pa.table([[1], [2], [3]], ['a', 'A', 'x\"y']), 'p')", work)
    name = "year=2027/it's [a]*.parquet"
    (work / "p").rename(work / name)
    assert watch() == [{"a": 1, "A": 2, 'x"y': 3, FILE: name}]
    assert watch("--transform", f'SELECT "x""y", {FILE} FROM records') == [{'x"y': 3, FILE: name}]


def test_a_transform_reshapes_each_file(watch, work):
    (work / "a.csv").write_text("id,sum\n007,1.50\n8,20\n")
    (work / "header.csv").write_text("id,sum\n")
    with_arrow("pq.write_table(pa.table({'id': ['9'], 'sum': [2.25]}), 'b.parquet')", work)
    sql = "SELECT id, sum::DECIMAL(9, 2) * 2 AS twice, '01:02:03.000000004'::TIME_NS AS t "
    assert watch("--transform", sql + "FROM records WHERE sum::DOUBLE < 10;") == [
        {"id": "007", "twice": Decimal("3.00"), "t": "01:02:03.000000004", FILE: "a.csv"},
        {"id": "9", "twice": Decimal("4.50"), "t": "01:02:03.000000004", FILE: "b.parquet"},
    ]


def test_a_transform_that_fails_late_sends_nothing_of_that_file(watch, work):
    (work / "a.csv").write_text("n\n" + "1\n" * 300_000 + "x\n")
    (work / "b.csv").write_text("n\n2\n")
    assert watch.rows("--transform", "SELECT n::INT AS n FROM records", status=1) == [{"n": 2}]
    assert "a.csv" in watch.said and "'x'" in watch.said


@pytest.mark.parametrize("sql", ["SELEC 1", "SELECT 1; SELECT 2", "INSTALL httpfs"])
def test_a_transform_is_one_select(watch, sql):
    assert watch("--transform", sql, status=1) == []
    assert "one SELECT" in watch.said


def test_without_duckdb_csv_is_read_and_parquet_says_how_to_get_it(watch, work):
    (work / "b.csv").write_text("n\n1\n")
    with_arrow("pq.write_table(pa.table({'n': [2]}), 'a.parquet')", work)
    usual, watch.env = watch.env, {**watch.env, "HOURFS_DUCKDB": str(work / "none.so")}
    assert watch.files(status=1) == ["b.csv"]
    assert "conda-forge libduckdb" in watch.said
    watch.env = usual
    assert watch.files() == ["a.parquet"]
