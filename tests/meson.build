# pytest runs these, as some need a server: see tests/unit/test_unit.py.
foreach name : ['core_test', 'draft_test', 's3_test', 'store_contract']
  executable(name, 'unit' / name + '.c', dependencies: tools)
endforeach

executable('relay', 'bench/relay.c', dependencies: core)
