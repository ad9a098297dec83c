"""The statements of docs/athena.md, against a tree that was landed through a mount."""

import itertools
import json
import re
import string

import pytest
from rig.common import ROOT
from rig.watch import with_arrow

TABLE, BY_HOUR, LATEST, VIEW = re.findall(
    r"```sql\n(.*?)```", (ROOT / "docs/athena.md").read_text(), re.S
)
FIELDS = ("year", "month", "day", "hour")


def fields_of(partition):
    return [int(value) for value in re.findall(r"=(\d+)", partition)]


@pytest.fixture
def tree(mount, sh):
    """One name, landed in this hour and twice in the next, and a backfill."""
    mount()
    sh(r"mkdir $M/orders; printf 'id,total\n1,1.50\n2,\n' >$M/orders/a.csv")
    sh(r"F=$M/orders/year=2020/month=01/day=02/hour=06; mkdir -p $F; cp $M/orders/a.csv $F/")
    later = mount(hours_later=1)
    sh(r"for row in 1,2.25 3,4; do printf 'id,total\n%s\n' $row >$M/orders/a.csv; done")
    return later


def test_duckdb_reads_the_tree_as_a_hive_dataset(tree, clock, work):
    queries = [
        "SELECT year, month, day, hour, id FROM orders ORDER BY ALL",
        BY_HOUR.replace("2027", "2020"),
        LATEST.replace("year = 2027", "true"),
    ]
    with_arrow(
        f"import duckdb, json; duckdb.sql({VIEW.replace('/mnt/lake', str(tree))!r})\n"
        f"results = [duckdb.sql(query).fetchall() for query in {queries!r}]\n"
        "open('results', 'w').write(json.dumps(results, default=str))",
        work,
    )
    rows, by_hour, latest = json.loads((work / "results").read_text())
    now, later = fields_of(clock.partition()), fields_of(clock.partition(1))
    hours = [([2020, 1, 2, 6], "12"), (now, "12"), (later, "13")]
    assert rows == [[*hour, id] for hour, ids in hours for id in ids]
    assert by_hour == [[6, 2, "1.50"]]
    assert sorted(latest) == [["1", "2.25"], ["2", None], ["3", "4"]]


def test_the_projection_leads_to_every_landed_key(tree, bucket, clock):
    properties = dict(re.findall(r"'([\w.]+)' = '(.*)'", TABLE))
    assert re.findall(r"(\w+) int\b", re.search(r"PARTITIONED BY (.*)", TABLE)[1]) == list(FIELDS)
    properties["projection.year.range"] = f"2020,{fields_of(clock.partition(1))[0]}"

    def values(field):
        assert properties[f"projection.{field}.type"] == "integer"
        first, last = map(int, properties[f"projection.{field}.range"].split(","))
        digits = int(properties.get(f"projection.{field}.digits", 0))
        return [str(value).zfill(digits) for value in range(first, last + 1)]

    template = string.Template(properties["storage.location.template"])
    hours = itertools.product(*map(values, FIELDS))
    projected = {template.substitute(dict(zip(FIELDS, hour))) for hour in hours}
    folders = {f"s3://lake/{key.rpartition('/')[0]}/" for key in bucket.contents()}
    assert len(folders) == 3 and folders <= projected
