executable('relay', 'bench/relay.c', dependencies: core)
