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

settings = {
  'bindir': get_option('prefix') / get_option('bindir'),
  'confinement': import('fs').read('systemd/confinement.conf').strip(),
}

# mount(8) does not look in /usr/local.
helpers = get_option('prefix') == '/usr/local' ? '/sbin' : get_option('sbindir')
foreach name : ['mount.hourfs', 'umount.fuse.hourfs']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: settings,
    install_dir: helpers,
    install_mode: 'rwxr-xr-x',
  )
endforeach

units = 'lib/systemd/system'
foreach command : ['mount', 'ingest', 'watch']
  name = 'hourfs-' + command + '@.service'
  configure_file(
    input: 'systemd' / name + '.in',
    output: name,
    configuration: settings,
    install_dir: units,
  )
endforeach
install_data('systemd/hourfs-ingest@.timer', install_dir: units)
install_data('systemd/sysusers.conf', rename: 'hourfs.conf', install_dir: 'lib/sysusers.d')
