"""How watch reads CSV."""

import csv
import gzip
import io
import random
import subprocess

import pytest
from rig.common import MIB
from rig.watch import FILE

CLEAN = [{"id": "007", "name": "Zoë", "sum": "1.50"}, {"id": "8", "name": "Al", "sum": ""}]
TEXT = "id,name,sum\n007,Zoë,1.50\n8,Al,\n"
SAVED = {
    "clean": TEXT,
    "no last line end": TEXT[:-1],
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "BOM before a quoted header": '\ufeff"id"' + TEXT[2:],
    "semicolons": TEXT.replace(",", ";"),
    "tabs": TEXT.replace(",", "\t"),
    "bars": TEXT.replace(",", "|"),
    "Excel's sep line": "sep=;\r\n" + TEXT.replace(",", ";"),
    "empty rows": "\n" + TEXT.replace("\n", "\n\n") + ",,\n  \n",
    "a title": "Orders of May\n\n" + TEXT,
    "a padded title": "Orders of May,,\n,,\n" + TEXT,
    "a delimiter after each line": TEXT.replace("\n", ",\n"),
    "spaces in the header": TEXT.replace("id,name", "id , name"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_gives_the_same_records(watch, work, how):
    (work / "Orders.CSV").write_bytes(SAVED[how].encode())
    assert watch() == [{**row, FILE: "Orders.CSV"} for row in CLEAN]


@pytest.mark.parametrize(
    "text, options, rows",
    [
        ('a,b\r\n"x\r\ny","say ""hi"", \\"\r\n', [], [{"a": "x\r\ny", "b": 'say "hi", \\'}]),
        ("a,a,,b\n1,2,3,4\n", [], [{"a": "1", "a_2": "2", "column_3": "3", "b": "4"}]),
        (f"{FILE},b\n1,2\n", [], [{f"{FILE}_2": "1", "b": "2"}]),
        ("a,b\n", [], []),
        ("", [], []),
        ("a\n 1 \nNULL\n", [], [{"a": " 1 "}, {"a": "NULL"}]),
        ("1,2\n", ["--no-header"], [{"column_1": "1", "column_2": "2"}]),
        ("a:b\n1,5:2\n", ["--delimiter=:"], [{"a": "1,5", "b": "2"}]),
        ("a;b\n1,5;2,5\n", [], [{"a": "1,5", "b": "2,5"}]),
        ("x,y\na,b\n1,2\n", ["--skip-lines=1"], [{"a": "1", "b": "2"}]),
        ("a,b\n1\n", ["--pad-rows"], [{"a": "1", "b": None}]),
    ],
)
def test_values_are_strings_exactly_as_written(watch, work, text, options, rows):
    (work / "a.csv").write_bytes(text.encode())
    assert watch.rows(*options) == rows


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
def test_another_encoding_is_named_and_then_read(watch, work, encoding):
    (work / "a.csv").write_bytes(TEXT.encode(encoding))
    assert watch(status=1) == []
    assert "--encoding" in watch.said
    assert watch.rows("--encoding", encoding) == CLEAN


@pytest.mark.parametrize(
    "text, words",
    [
        ("a,b\n1,2\n3\n4,5\n", ["line 3", "--pad-rows"]),
        ("a,b\n1,2\n3,4,5\n", ["line 3", "3 fields"]),
        ('a,b\n1,2\n3,"4\n5,6\n', ["line 3", "never closed"]),
        ('a,b\n1,"2"x\n', ["line 2", "closing quote"]),
        ("a,b;c\n1,2;3\n", ["line 1", "--delimiter"]),
        ("Orders\nid,name\nx,y\n", ["line 1", "--skip-lines 1"]),
        ("id,name\n1,Ann\n2,Bob\n\nsku,qty,price\nA,1,2\n", ["line 1", "--skip-lines"]),
        ("Report\n\nid;a;b\n1;2;3\n4;5;6\nEnd\n", ["line 1", "semicolons"]),
        ("Name, first;Town;Code\nA, B;X;1\nC, D;Y\n", ["line 1", "--delimiter"]),
        ('a,b\n1,"' + "x" * 17 * MIB + '"\n', ["line 2", "16 MiB"]),
        ("," * 10_000 + "a\n", ["line 1", "10000 fields"]),
    ],
    ids="short long open stray delimiters title tables footer uneven record columns".split(),
)
def test_a_bad_file_is_named_sends_nothing_and_holds_up_no_other(watch, work, text, words):
    (work / "a.csv").write_text(text)
    (work / "b.csv").write_text(TEXT)
    assert watch.files(status=1) == ["b.csv"] * 2
    assert all(word in watch.said for word in ["a.csv", *words]), watch.said
    (work / "a.csv").write_text(TEXT)
    assert watch.files() == ["a.csv"] * 2


def zstd(content):
    return subprocess.run(["zstd", "-c"], input=content, capture_output=True, check=True).stdout


@pytest.mark.parametrize("ending, pack", [("gz", gzip.compress), ("zst", zstd)])
def test_packed_files_are_unpacked_and_verified(watch, work, ending, pack):
    lines = "".join(f"{n},{n * n}\n" for n in range(100_000)).encode()
    whole = pack(b"n,square\n") + pack(lines)
    flipped = whole[:-3] + bytes([whole[-3] ^ 1]) + whole[-2:]
    for name, content in {"whole": whole, "cut": whole[:-4], "flipped": flipped}.items():
        (work / f"{name}.csv.{ending}").write_bytes(content)
    assert watch.files(status=1) == [f"whole.csv.{ending}"] * 100_000
    assert "'cut.csv" in watch.said and "'flipped.csv" in watch.said


def test_what_pythons_writer_writes_is_read_back(watch, work):
    chance, expected = random.Random(1), []
    letters = "ab 0,;|\t\"\r\n\\é𝄞\x01'"
    for number in range(40):
        names = [f"c{i}" for i in range(chance.randint(2, 6))]
        rows = [
            ["k", *("".join(chance.choices(letters, k=chance.randint(0, 30))) for _ in names[1:])]
            for _ in range(chance.choice([1, 50, 50, 12_000 if number < 12 else 5]))
        ]
        text = io.StringIO()
        quoting = chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        csv.writer(text, delimiter=chance.choice(",;\t|"), quoting=quoting).writerows(
            [names, *rows]
        )
        (work / f"{number:02}.csv").write_bytes(text.getvalue().encode())
        expected += [dict(zip(names, row)) for row in rows]
    assert watch.rows() == expected
