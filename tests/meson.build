# pytest runs these, as some need a server: see tests/unit/test_unit.py.
foreach name : ['core_test', 'draft_test', 's3_test', 'store_contract']
  executable(name, 'unit' / name + '.c', dependencies: tools)
endforeach

executable('relay', 'bench/relay.c', dependencies: core)

# pytest builds these again with libFuzzer. Here they are only compiled, for the linters.
static_library('fuzz', 'fuzz/csv.c', 'fuzz/parquet_footer.c', 'fuzz/sftp_reply.c', dependencies: tools)
