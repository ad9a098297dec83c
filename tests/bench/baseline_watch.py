"""baseline_watch.py python|duckdb FILE
What one would write instead of hourfs watch: a CSV or Parquet file to JSON Lines."""

import sys

tool, path = sys.argv[1:]
NAME, is_csv = "__datacater_file_name", path.endswith(".csv")

if tool == "duckdb":
    import duckdb

    reader = f"read_csv('{path}', all_varchar = true)" if is_csv else f"read_parquet('{path}')"
    select = f"SELECT *, '{path.rpartition('/')[2]}' AS {NAME} FROM {reader}"
    duckdb.execute(f"COPY ({select}) TO '/dev/stdout' (FORMAT json)")
else:
    import csv
    import json

    if is_csv:
        rows = csv.DictReader(open(path, newline=""))
    else:
        import pyarrow.parquet

        batches = pyarrow.parquet.ParquetFile(path).iter_batches()
        rows = (row for batch in batches for row in batch.to_pylist())
    for row in rows:
        row[NAME] = path.rpartition("/")[2]
        sys.stdout.write(json.dumps(row, default=str) + "\n")
