s3_dependencies = [core]
foreach name : ['expat', 'libcjson', 'libcrypto', 'libcurl']
  s3_dependencies += dependency(name)
endforeach
s3 = declare_dependency(
  link_with: static_library(
    's3',
    'bucket.c',
    'checksum.c',
    'client.c',
    'credentials.c',
    'download.c',
    'endpoint.c',
    'errors.c',
    'exchange.c',
    'host_keys.c',
    'http.c',
    'keeper.c',
    'key_call.c',
    'key_chain.c',
    'list.c',
    'metadata.c',
    'orphans.c',
    'page.c',
    'profile.c',
    'sigv4.c',
    'split.c',
    'store.c',
    'sts.c',
    'tags.c',
    'traits.c',
    'upload.c',
    'xml.c',
    dependencies: s3_dependencies,
    include_directories: '..',
  ),
  dependencies: s3_dependencies,
  include_directories: '..',
)
