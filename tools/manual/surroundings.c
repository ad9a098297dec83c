#include "tools/manual/surroundings.h"

#include <stddef.h>

const Surrounding manual_variables[] = {
    {"profile", "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN",
     "The keys. Without them, those of a profile, a role, a web identity, a container or an EC2 "
     "instance are found as the AWS CLI finds them."},
    {"profile", "AWS_PROFILE", "Stands in for --profile."},
    {"region", "AWS_REGION, AWS_DEFAULT_REGION", "Stand in for --region."},
    {"endpoint", "AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL", "Stand in for --endpoint."},
    {"ca-bundle", "AWS_CA_BUNDLE", "Stands in for --ca-bundle."},
    {"profile", "AWS_SHARED_CREDENTIALS_FILE, AWS_CONFIG_FILE", "Where the profiles are."},
    {"profile", "AWS_EC2_METADATA_DISABLED", "If true, no EC2 instance is asked for keys."},
    {"password-file", "HOURFS_SFTP_PASSWORD, HOURFS_SFTP_PASSPHRASE",
     "An SFTP account's password, and the passphrase of its key."},
    {"transform", "HOURFS_DUCKDB", "The path of libduckdb.so."},
    {"table", "PGPASSWORD", "The password for PostgreSQL. libpq's other variables work too."},
    {"memory", "TMPDIR", "Where what does not fit in --memory goes; else /var/tmp."},
    {"profile", "XDG_STATE_HOME", "Takes the place of ~/.local/state."},
    {NULL},
};

const Surrounding manual_files[] = {
    {"profile", "~/.aws/credentials, ~/.aws/config", "The profiles of the AWS CLI."},
    {"ssh-config", "~/.ssh/config, ~/.ssh/known_hosts",
     "Read as ssh(1) reads them. A server's host key must be known already."},
    {"part-size", "~/.local/state/hourfs/",
     "Notes of the uploads under way, by which those of a killed process are aborted."},
    {"state", "~/.local/state/hourfs/watch/", "What watch has sent, for each source and sink."},
    {"umask", "/etc/fuse.conf", "Needs user_allow_other for anyone but root to give allow_other."},
    {NULL, HOURFS_DOCS "/", "The full documentation."},
    {NULL},
};
