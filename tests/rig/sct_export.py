"""Makes exports as SCT's extraction agents leave them, with rows that tell where they belong."""

import bz2
import gzip
import json
import random
import uuid
from pathlib import Path

PACK = {"gz": lambda text: gzip.compress(text, mtime=0), "bz2": bz2.compress, "csv": bytes}


class Export:
    def __init__(self, top, url="s3://where-it-once-was/export"):
        self.top, self.url, self.rows, self._chance = Path(top), url, {}, random.Random(1)
        self.top.mkdir(parents=True, exist_ok=True)

    def task(
        self, schema, table, units=2, chunks=2, agent="agent/run", name=None, packed="gz", **more
    ):
        name = name or str(uuid.UUID(int=self._chance.getrandbits(128)))
        folder = self.top / agent / name
        folder.mkdir(parents=True)
        stats = {"id": name, "agentName": agent, "sourceDbName": "db", "orderBy": 0}
        stats.update(sourceSchemaName=schema, sourceTableName=table)
        stats.update(targetSchemaName=schema, targetTableName=table, **more)
        stats = {field: value for field, value in stats.items() if value is not None}
        (folder / f"{name}.json").write_text(json.dumps(stats))
        (folder / "statistic.json").write_text("{}")
        rows = self.rows.setdefault((schema, table), [])
        for number in range(1, units + 1):
            unit = folder / (f"Unit_{number}" if number == 2 else f"unit_{number}")
            unit.mkdir()
            files = [
                unit / f"chunk_{n}.csv.{packed}".replace(".csv.csv", ".csv")
                for n in range(1, chunks + 1)
            ]
            for file in files:
                lines = [f"{file.relative_to(self.top)}|{n}".encode() for n in range(3)]
                file.write_bytes(PACK[packed](b"\n".join([b"place|n", *lines, b""])))
                rows += lines
            entries = [{"url": f"{self.url}/{file.relative_to(self.top)}"} for file in files]
            (unit / "unit.manifest").write_text(json.dumps({"entries": entries}))
            (unit / "copy.sql").write_text("copy t credentials 'aws_secret_access_key=SECRET';")
        return folder

    def files(self):
        found = (path for path in self.top.rglob("*") if path.is_file())
        return {str(path.relative_to(self.top)): path for path in found}
