# pytest runs these, as some need a server: see tests/unit/test_unit.py.
foreach name : ['core_test', 'draft_test', 's3_test', 'store_contract']
  executable(name, 'unit' / name + '.c', dependencies: tools)
endforeach

executable('relay', 'bench/relay.c', dependencies: core)

# pytest builds these again with libFuzzer. Here they are only compiled, for the linters.
foreach name : ['csv', 'listing', 'parquet_footer', 'partition', 'profile', 'sftp_reply']
  static_library('fuzz_' + name, 'fuzz' / name + '.c', dependencies: tools)
endforeach
