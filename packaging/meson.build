manual = executable(
  'manual',
  '../tools/manual/main.c',
  '../tools/manual/roff.c',
  '../tools/manual/surroundings.c',
  c_args: '-DHOURFS_DOCS="@0@"'.format(get_option('prefix') / docs),
  dependencies: tools,
)
# The outputs are folders, so that only the table of commands says which pages there are.
foreach section : ['1', '8']
  custom_target(
    output: 'man' + section,
    command: [manual, section, '@OUTPUT@'],
    install: true,
    install_dir: get_option('mandir'),
  )
endforeach

install_data(
  'completion.bash',
  rename: 'hourfs',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
