"""hourfs sct. Statements are run by a stand-in for Redshift, which fetches what they name."""

import bz2
import gzip
import json
import os
import pty
import re
import shutil
import subprocess

import pytest
from rig.common import HOURFS, program
from rig.minio import Minio
from rig.proxy import refusal
from rig.sct_export import Export

ROLE = "arn:aws:iam::123456789012:role/Access-S3"
NAME, LITERAL = r'"((?:[^"]|"")*)"', r"'((?:[^'\\]|''|\\\\)*)'"
STATEMENT = re.compile(rf"COPY (?:{NAME}\.)?{NAME} FROM {LITERAL} MANIFEST ([^\n]*);\n")


class Sct:
    def __init__(self, export, folder, env):
        self.export, self.folder, self.env = export, folder, env
        self.place, self.sql = [export.top, "--url", "s3://lake/export"], folder / "copy-sql"
        self.fetch = lambda url: (export.top / url.removeprefix("s3://lake/export/")).read_bytes()

    def __call__(self, *options, status=0, role=ROLE):
        """Gives each table's state."""
        command = [HOURFS, "sct", *self.place, "--iam-role", role, "--json", *options]
        run = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True)
        self.said = run.stderr
        assert run.returncode == status and "SECRET" not in run.stdout + run.stderr, run.stderr
        lines = map(json.loads, run.stdout.splitlines())
        self.report = {(line["schema"], line["table"]): line for line in lines}
        return {table: line["state"] for table, line in self.report.items()}

    def load(self):
        """The rows that all.sql puts into each table."""
        script, loaded = (self.sql / "all.sql").read_bytes().decode(), {}
        assert STATEMENT.sub("", script) == ""
        own = "".join(path.read_bytes().decode() for path in self.sql.glob("copy-*.sql"))
        assert sorted(STATEMENT.findall(own)) == sorted(STATEMENT.findall(script))
        for schema, table, url, options in STATEMENT.findall(script):
            unpack = {"GZIP": gzip.decompress, "BZIP2": bz2.decompress}
            unpack = next((unpack[word] for word in options.split() if word in unpack), bytes)
            rows = loaded.setdefault(
                (schema.replace('""', '"') or None, table.replace('""', '"')), []
            )
            url = url.replace("''", "'").replace("\\\\", "\\")
            for entry in json.loads(self.fetch(url))["entries"]:
                content = self.fetch(entry["url"])
                assert entry["mandatory"] is True and entry["meta"] == {
                    "content_length": len(content)
                }
                rows += unpack(content).splitlines()[1:]
        return {table: sorted(rows) for table, rows in loaded.items()}

    def expected(self, *left_out):
        rows = self.export.rows
        return {
            table: sorted(rows[table]) for table in rows if rows[table] and table not in left_out
        }

    def outputs(self):
        manifests = (self.export.top / "new-manifest-file").glob("*")
        return {path: path.read_bytes() for path in [*self.sql.iterdir(), *manifests]}


@pytest.fixture
def export(work):
    return Export(work / "export")


@pytest.fixture
def sct(export, work, env):
    return Sct(export, work, env)


def fill(export):
    export.task("sales", "orders", name="cc1")
    export.task("sales", "lines", name="cc12", units=11, chunks=1)
    export.task("sales", "orders", agent="other agent/run/deeper")
    export.task("archive", "orders"), export.task(None, "bare")
    export.task("sales", "nothing", units=0), export.task("sales", "no chunks", chunks=0)
    return {table: "ok" if rows else "empty" for table, rows in export.rows.items()}


def parses(sql):
    command = [program("sqlfluff"), "parse", "--dialect", "redshift", "--templater", "raw", "-"]
    return subprocess.run(command, input=sql, text=True, capture_output=True).returncode == 0


@pytest.mark.parametrize("way", ["mount", "write-behind", "s3", "copied in", "copied in, s3"])
def test_c1_each_row_is_loaded_once(way, export, sct, bucket, mount, proxy, sh, work):
    states = fill(export)
    template = ["--partition=dt=%F/%H"] if way == "copied in" else []
    m = mount(*template, *(["--write-behind", work / "journal"] if way == "write-behind" else []))
    if "copied in" in way:
        sh("cp -r export $M/; cp -r export/agent/run/cc12 $M/export/agent/run/")
        chunk = export.top / "agent/run/cc1/unit_1/chunk_1.csv.gz"
        copy = f"$M/{chunk.relative_to(work)}"
        sh(f"echo torn >{copy}; cp {chunk} {copy}; sync $M")
    else:
        for key, path in export.files().items():
            bucket.put(f"export/{key}", path.read_bytes())
    sct.place = [f"{bucket.url}/export", "--endpoint", proxy.url] if "s3" in way else [m / "export"]
    sct.fetch = lambda url: bucket.get(url.removeprefix(f"{bucket.url}/"))
    assert sct() == states and sct.load() == sct.expected() and sct.said == ""
    names = ["archive.orders", "bare", "sales.lines", "sales.orders"]
    manifests = [f"export/new-manifest-file/{name}.manifest" for name in names]
    assert [key for key in bucket.versions() if "new-manifest" in key] == manifests
    assert sorted(os.listdir(sct.sql)) == ["all.sql", *(f"copy-{name}.sql" for name in names)]
    orders = sct.report["sales", "orders"]
    assert (orders["tasks"], orders["files"]) == (2, 8) and orders["bytes"] > 0
    before = sct.outputs(), bucket.versions()
    assert sct() == states and (sct.outputs(), bucket.versions()) == before


def test_c2_the_default_statement_has_the_buckets_region(export, sct, mount, sh, work, env):
    export.task("sales", "orders")
    with Minio(work / "minio", MINIO_SITE_REGION="eu-north-1") as server:
        bucket = server.bucket()
        m = mount(source="s3://", endpoint=server.url, env={**env, **server.credentials})
        sh(f"cp -r export $M/{bucket.name}/.here/")
        sct.place = [m / bucket.name / "export"]
        sct()
        m.unmount()
    sql = (sct.sql / "copy-sales.orders.sql").read_text()
    assert parses(sql) and not parses(sql.replace("ESCAPE", "ESCAPED"))
    assert sql == (
        'COPY "sales"."orders"'
        f" FROM '{bucket.url}/export/new-manifest-file/sales.orders.manifest'"
        f" MANIFEST IAM_ROLE '{ROLE}' REGION 'eu-north-1' REMOVEQUOTES IGNOREHEADER 1 ESCAPE"
        " DATEFORMAT 'auto' TIMEFORMAT 'auto' GZIP DELIMITER '|' ACCEPTINVCHARS '?'"
        " COMPUPDATE FALSE STATUPDATE FALSE MAXERROR 0 BLANKSASNULL EMPTYASNULL EXPLICIT_IDS;\n"
    )


def test_mixed_compression_gets_a_statement_each(export, sct):
    for packed in ("gz", "bz2", "csv"):
        export.task("s", "t", packed=packed)
    sct(
        "--region=eu-west-1",
        "--copy-options",
        "format as csv quote '''' ignoreheader 1;",
        role="default",
    )
    sql = (sct.sql / "all.sql").read_text()
    assert (
        sct.load() == sct.expected() and sql.count("IAM_ROLE default REGION") == 3 and parses(sql)
    )
    assert (
        sct("--copy-options=CSV GZIP", status=1) == {("s", "t"): "failed"}
        and "not GZIP" in sct.said
    )


def test_columnar_statements_have_no_region_or_compression(export, sct):
    export.task("s", "t")
    sct("--region=eu-west-1", "--copy-options=FORMAT AS PARQUET")
    assert (sct.sql / "all.sql").read_text().endswith(f"'{ROLE}' FORMAT AS PARQUET;\n")


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--copy-options=csv escape"], "CSV with ESCAPE"),
        (["--copy-options=REMOVEQUOTES FORMAT CSV"], "CSV with REMOVEQUOTES"),
        (["--copy-options=PARQUET IGNOREHEADER 1"], "PARQUET with IGNOREHEADER"),
        (["--copy-options=GZIP ZSTD"], "GZIP with ZSTD"),
        (["--copy-options=FIXEDWIDTH 'a:1' DELIMITER ','"], "FIXEDWIDTH with DELIMITER"),
        (["--copy-options=QUOTE '%'"], "QUOTE without CSV"),
        (["--copy-options=MAXERROR 1 maxerror 2"], "MAXERROR twice"),
        (["--copy-options=CSV; DROP TABLE t"], "';' outside"),
        (["--copy-options=CSV -- why"], "'-' outside"),
        ([r"--copy-options=DELIMITER '\'"], "not closed"),
        (["--copy-options=CREDENTIALS 'SECRET'"], "must not have CREDENTIALS"),
        (["--iam-role=x' CREDENTIALS 'SECRET"], "--iam-role takes"),
        (["--region=eu'west"], "not a region"),
        (["--url=lake/export"], "--url takes"),
        (["--tables=*"], "regular expression"),
    ],
)
def test_usage_errors(options, cause, sct):
    assert sct(*options, status=2) == {} and cause in sct.said and not sct.sql.exists()


def test_c3_names_stay_names(export, sct, work):
    names = ['a"; DROP TABLE x; --', "it's", "back\\", "../up", "a/b", "a b", "new\nline", "größe"]
    names += ["a.b", "a~2Eb", "%41", "." * 127, "." * 126 + "!", "é" * 63]
    for name in names:
        export.task("s", name, 1, 1), export.task(name, "t", 1, 1)
    export.task("s.a", "b", 1, 1), export.task(None, "s.a b", 1, 1)
    odd = work / "it's a \\ folder"
    export.top.rename(odd)
    sct.place = [odd, "--url", f"s3://lake/{odd.name}"]
    sct.fetch = lambda url: (work / url.removeprefix("s3://lake/")).read_bytes()
    assert set(sct().values()) == {"ok"} and sct.load() == sct.expected()
    assert len(os.listdir(odd / "new-manifest-file")) == len(export.rows)


def test_c3_names_that_redshift_would_merge_are_reported(export, sct):
    for table in [
        ("a", "Orders"),
        ("a", "ORDERS"),
        ("a", "t"),
        ("b", "t"),
        ("b", "u"),
        ("b", "x" * 128),
    ]:
        export.task(*table)
    failed = [("a", "Orders"), ("a", "ORDERS"), ("b", "x" * 128)]
    assert {table for table, state in sct(status=1).items() if state == "failed"} == set(failed)
    assert sct.load() == sct.expected(*failed) and "ignores case" in sct.said and "127" in sct.said
    assert sct("--schema=one", status=1)["one", "t"] == "failed" and "into one" in sct.said
    assert sct.load() == {("one", "u"): sorted(export.rows["b", "u"])}


def edit_manifest(task, change):
    manifest = json.loads((task / "unit_1/unit.manifest").read_text())
    change(manifest["entries"])
    (task / "unit_1/unit.manifest").write_text(json.dumps(manifest))


DAMAGE = {
    "chunk_2.csv.gz' is missing": lambda task: (task / "unit_1/chunk_2.csv.gz").unlink(),
    "not in its unit's manifest": lambda task: (task / "unit_1/chunk_3.csv.gz").touch(),
    "has no unit.manifest": lambda task: (task / "Unit_2/unit.manifest").unlink(),
    "unit_4/' has no unit.manifest": lambda task: (task / "unit_4").mkdir(),
    "unit_2' is missing": lambda task: shutil.rmtree(task / "Unit_2"),
    "unit_1' is missing": lambda task: shutil.rmtree(task / "unit_1"),
    "two units numbered 2": lambda task: shutil.copytree(task / "Unit_2", task / "unit_2"),
    "is not valid JSON": lambda task: os.truncate(task / "unit_1/unit.manifest", 30),
    "no list of entries": lambda task: (task / "unit_1/unit.manifest").write_text("{}"),
    "not text in UTF-8": lambda task: (task / "unit_1/unit.manifest").write_text("{}", "utf-16"),
    "more than 16 MiB": lambda task: os.truncate(task / "unit_1/unit.manifest", 1 << 30),
    "at byte": lambda task: (task / "unit_1/unit.manifest").write_text("[" * 100000),
    "no URL": lambda task: edit_manifest(task, lambda entries: entries.append({})),
    "of another task": lambda task: edit_manifest(
        task, lambda entries: entries[0].update(url="s3://b/cc12/unit_1/chunk_1.csv.gz")
    ),
    "its manifest says 1": lambda task: edit_manifest(
        task, lambda entries: entries[0].update(meta={"content_length": 1})
    ),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_c4_an_incomplete_table_loses_its_copy(cause, export, sct):
    task = export.task("s", "hurt", units=3)
    export.task("s", "hurt"), export.task("s", "fine")
    sct()
    DAMAGE[cause](task)
    assert sct(status=1) == {("s", "fine"): "ok", ("s", "hurt"): "failed"}
    assert re.search(f"s.hurt: .*{task.name}", sct.said) and cause in sct.said
    assert sct.load() == sct.expected(("s", "hurt"))


@pytest.mark.parametrize(
    "text, spared",
    [
        (None, False),
        ("", False),
        ("[]", False),
        ('{"id": 1}', False),
        ('{"targetTableName": 7}', False),
    ]
    + [('{"targetTableName": "hu', False), ('{"targetTableName": "hurt", "ord', True)],
)
def test_c4_a_task_of_an_unknown_table_withholds_all_that_it_might_be(text, spared, export, sct):
    task = export.task("s", "hurt")
    export.task("s", "hurt"), export.task("s", "other")
    sct()
    stats = task / f"{task.name}.json"
    stats.unlink() if text is None else stats.write_text(text)
    assert sct(status=1) == {("s", "hurt"): "failed", ("s", "other"): "ok" if spared else "failed"}
    assert stats.name in sct.said and list(sct.load()) == [("s", "other")] * spared


@pytest.mark.parametrize("kind, key", [("GET", "unit.manifest"), ("PUT", "s.hurt.manifest")])
def test_c4_a_file_that_the_bucket_refuses(kind, key, export, sct, mount, proxy, sh):
    task = export.task("s", "hurt", name="hurt")
    export.task("s", "fine")
    mount()
    sh("cp -r export $M/.here/")
    sct.place = [mount() / "export"]
    denied = refusal(403, "AccessDenied")
    proxy.on(
        kind, lambda request: task.name in request.key and request.key.endswith(key) and denied
    )
    assert sct(status=1) == {("s", "fine"): "ok", ("s", "hurt"): "failed"}
    assert "Permission denied" in sct.said and sorted(os.listdir(sct.sql)) == [
        "all.sql",
        "copy-s.fine.sql",
    ]


def test_c4_no_task_is_an_error_and_a_second_export_a_warning(export, sct):
    assert sct(status=1) == {} and "has no task" in sct.said
    export.task("s", "t", agent="agent/monday"), export.task("s", "t", agent="agent/tuesday")
    export.task("s", "u", agent="agent/monday"), export.task("s", "u", agent="other/tuesday")
    assert set(sct().values()) == {"ok"} and sct.said.count("exported twice") == 1
    sct.place = [export.top]
    assert sct(status=1) == {} and "--url" in sct.said


def test_files_as_tools_save_them(export, sct):
    task = export.task("verkäufe", "größe")
    sct()
    clean = sct.outputs()
    stats, manifest = task / f"{task.name}.json", task / "unit_1/unit.manifest"
    entries = json.loads(manifest.read_text())["entries"]
    fields = {
        "extra": {"targetTableName": "no"},
        "TargetSchemaName": "verkäufe",
        "sourceTableName": "größe",
    }
    entries = [
        {"url": entries[1]["url"].replace("s3://", "D:/").replace("/", "\\"), "mandatory": False},
        {"URL": "chunk%5F1.csv.gz"},
        entries[0],
    ]
    for path, value in [(stats, fields), (manifest, {"entries": entries})]:
        text = json.dumps(value, indent="\t", ensure_ascii=False).replace("\n", "\r\n")
        path.write_bytes(f"\ufeff\r\n{text}\r\n\r\n".encode())
    stats.rename(task / stats.name.upper()), manifest.rename(manifest.with_name("Unit.Manifest"))
    for litter in (".DS_Store", "Thumbs.db", "_SUCCESS"):
        (task / "unit_1" / litter).touch()
    sct()
    assert sct.outputs() == clean


def test_tables_chooses_and_other_files_are_left_alone(export, sct):
    gone = export.task("s", "gone")
    export.task("s", "a"), export.task("s", "b")
    sct()
    (sct.sql / "copy-mine.sql").write_text("COPY \"x\" FROM 's3://elsewhere/m' MANIFEST;")
    shutil.rmtree(gone)
    assert sct(r"--tables=\.a$") == {("s", "a"): "ok"} and len(os.listdir(sct.sql)) == 5
    assert sct("--tables=z", status=1) == {} and "matches none" in sct.said
    sct()
    assert sorted(os.listdir(sct.sql)) == [
        "all.sql",
        "copy-mine.sql",
        "copy-s.a.sql",
        "copy-s.b.sql",
    ]


def test_no_verify_takes_the_manifests_at_their_word(export, sct):
    task = export.task("s", "t", units=1)
    for chunk in task.glob("*/chunk*"):
        chunk.unlink()
    assert sct("--no-verify") == {("s", "t"): "ok"}
    url = f"s3://lake/export/agent/run/{task.name}/unit_1/chunk_%d.csv.gz"
    entries = json.loads(sct.fetch(sct.report["s", "t"]["manifests"][0]))["entries"]
    assert entries == [{"url": url % number, "mandatory": True} for number in (1, 2)]


def test_the_output_can_go_elsewhere(export, sct, bucket, mount, proxy, work):
    export.task("s", "t")
    places = {
        "inner/m": ("s3://lake/export/inner/m", export.top / "inner/m"),
        "./out": ("s3://lake/export/new-manifest-file", work / "out"),
        str(mount() / "a/b"): (f"{bucket.url}/a/b", None),
        f"{bucket.url}/c": (f"{bucket.url}/c", None),
    }
    for given, (url, folder) in places.items():
        sct("--manifests", given, "--sql=statements", "--endpoint", proxy.url)
        assert f"'{url}/s.t.manifest'" in (work / "statements/all.sql").read_text()
        assert not folder or os.listdir(folder) == ["s.t.manifest"]
    assert bucket.versions() == ["a/b/s.t.manifest", "c/s.t.manifest"]


def test_a_terminal_gets_progress_and_a_table(export, env, work):
    export.task("sales", "orders")
    ours, theirs = pty.openpty()
    command = [HOURFS, "sct", export.top, "--url=s3://b", "--iam-role", ROLE]
    out = subprocess.check_output(command, cwd=work, env=env, stderr=theirs, text=True)
    assert re.fullmatch(r"TABLE +TASKS +FILES +BYTES +STATE\nsales.orders +1 +4 +\d+ +ok\n", out)
    assert b"/1 tables" in os.read(ours, 10000)
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize(
    "walker",
    [
        "sct",
        "find $M -type f | xargs -P8 -n50 cat",
        "ls $M/export/* | xargs -P8 -I{} find $M/export/agent -path '*/{}/*'",
    ],
)
def test_a_walk_through_the_mount_takes_a_few_listings(
    walker, export, sct, minio, mount, proxy, sh
):
    bucket = minio.bucket()
    for number in range(60):
        export.task("s", f"t{number}", agent=f"agent/run{number % 8}")
    mount(source=bucket.url)
    sh("cp -r export $M/.here/")
    sct.place = [mount("--cache-ttl=1m", source=bucket.url) / "export"]
    sct() if walker == "sct" else sh(walker + " >/dev/null")
    assert 0 < proxy.count("LIST") <= 12


@pytest.mark.parametrize("harm", ["renamed unit", "dangling unit", "empty chunk"])
def test_harm_that_leaves_no_gap_is_noticed(sct, harm):
    last = sct.export.task("sales", "orders") / "Unit_2"
    if harm == "empty chunk":
        (last / "chunk_1.csv.gz").write_bytes(b"")
    elif harm == "renamed unit":
        last.rename(last.with_name("unit_2 (1)"))
    else:
        shutil.rmtree(last)
        last.symlink_to("nowhere")
    assert sct(status=1)["sales", "orders"] != "ok"
    assert "nit_2" in sct.said


def test_what_a_mac_adds_to_a_zip_and_a_presigned_url_change_nothing(sct):
    task = sct.export.task("sales", "orders")
    (sct.export.top / "__MACOSX" / task.name / "unit_1").mkdir(parents=True)
    manifest = task / "unit_1/unit.manifest"
    signed = manifest.read_text().replace("s3://", "https://").replace(".gz", ".gz?Sig=a/SECRET")
    manifest.write_text(signed)
    assert sct() == {("sales", "orders"): "ok"}
    assert sct.load() == sct.expected()
    sct("--url", "s3://KEY:SECRET@lake/export", status=2)
