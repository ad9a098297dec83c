project(
  'hourfs', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.62',
  default_options: ['c_std=c11', 'warning_level=2', 'debug=true', 'optimization=3'],
)

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DHOURFS_VERSION="@0@"'.format(meson.project_version()),
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74',
  meson.get_compiler('c').get_supported_arguments(
    '-Wshadow', '-Wformat=2', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
    '-fstack-protector-strong',
    # Callbacks take what their table gives them, and tables leave trailing fields out.
    '-Wno-unused-parameter', '-Wno-missing-field-initializers',
  ),
  language: 'c',
)

glib = dependency('glib-2.0', version: '>= 2.74', include_type: 'system')

subdir('core')
subdir('s3')
subdir('sftp')
subdir('fs')
subdir('tools')

hourfs = executable('hourfs', 'tools/main.c', dependencies: tools, install: true)

docs = get_option('datadir') / 'doc/hourfs'
install_data('README.md', install_dir: docs)
install_subdir('docs', install_dir: docs)

subdir('packaging')
subdir('tests')
