# pytest runs these, as some need a server: see tests/unit/test_unit.py.
foreach name : ['core_test', 'draft_test', 's3_test', 'store_contract']
  executable(name, 'unit' / name + '.c', dependencies: tools)
endforeach

executable('relay', 'bench/relay.c', dependencies: core)

# tests/fuzz/test_fuzz.py sets up a build with libFuzzer. Others compile these for the linters.
kind = '-fsanitize=fuzzer-no-link' in get_option('c_args') ? 'executable' : 'static_library'
fuzzers = []
foreach name : [
  'arguments',
  'csv',
  'journal',
  'key_url',
  'lease',
  'listing',
  'names',
  'parquet_footer',
  'partition',
  'proc',
  'profile',
  's3_reply',
  'sct_sql',
  'sct_task',
  'sftp_reply',
  'sftp_session',
  'sink_end',
  'ssh_log',
  'ssh_settings',
  'unpack',
  'upload_note',
]
  fuzzers += build_target(
    'fuzz_' + name,
    'fuzz' / name + '.c',
    target_type: kind,
    build_by_default: false,
    dependencies: tools,
    link_args: '-fsanitize=fuzzer',
  )
endforeach
alias_target('fuzzers', fuzzers)
