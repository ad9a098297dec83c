tools_dependencies = [core, s3, sftp, fs]
tools = declare_dependency(
  link_with: static_library(
    'tools',
    'daemon.c',
    'mount.c',
    'mountpoint.c',
    'options.c',
    'quantity.c',
    'source.c',
    'unmount.c',
    dependencies: tools_dependencies,
    include_directories: '..',
  ),
  dependencies: tools_dependencies,
  include_directories: '..',
)
