#include "tools/options.h"

#include "core/partition.h"

#define FIELD(name) offsetof(Options, name)

#define LANDING (FOR_MOUNT | FOR_INGEST)
#define WITH_STORES (LANDING | FOR_SCT | FOR_WATCH)

/* A row with no name says which commands take the options below it. */
static const Option table[] = {
    {.commands = FOR_INGEST},
    {"processed", FIELD(processed), "DIR", NULL, NULL,
     "where files go once they have landed; else processed/ in the source"},
    {"delete", FIELD(delete), NULL, NULL, NULL, "delete them instead; needs --marker or --settle"},
    {"keep", FIELD(keep), NULL, NULL, NULL, "leave them, and land only what is new or changed"},
    {"marker", FIELD(marker), "SUFFIX", NULL, NULL, "a file goes only once NAME + SUFFIX is there"},
    {"shard", FIELD(shard), "I/N", NULL, "0/1", "take share I, from 0, of N"},
    {"dry-run", FIELD(dry_run), NULL, NULL, NULL, "tell what would happen, and change nothing"},

    {.commands = FOR_SCT},
    {"iam-role", FIELD(iam_role), "ROLE", NULL, NULL,
     "that Redshift reads as: ARNs, 'default' or 'SESSION'"},
    {"schema", FIELD(schema), "NAME", NULL, NULL, "load every table into this schema"},
    {"tables", FIELD(tables), "REGEX", NULL, NULL, "only tables whose schema.table has this in it"},
    {"copy-options", FIELD(copy_options), "TEXT", NULL, NULL,
     "instead of the default format options"},
    {"url", FIELD(url), "S3URL", NULL, NULL, "where in S3 the export is, if not in a mount"},
    {"manifests", FIELD(manifests), "DIR", NULL, DEFAULT_MANIFESTS,
     "in the export, unless it is /..., ./... or s3://..."},
    {"sql", FIELD(sql), "DIR", NULL, "copy-sql", "where the statements go"},
    {"no-verify", FIELD(no_verify), NULL, NULL, NULL,
     "do not compare the units' manifests with their chunks"},

    {.commands = FOR_WATCH},
    {"format", FIELD(format), "FORMAT", NULL, NULL, "csv or parquet; else by each file's name"},
    {"delimiter", FIELD(delimiter), "C", NULL, NULL,
     "a character, or 'tab'; else , ; tab or | is found"},
    {"no-header", FIELD(no_header), NULL, NULL, NULL,
     "name the columns column_1, column_2 and so on"},
    {"encoding", FIELD(encoding), "NAME", NULL, NULL, "such as windows-1252; else UTF-8"},
    {"skip-lines", FIELD(skip_lines), "N", &quantity_count, NULL,
     "lines above the header; else a plain title is found", "0", "1000000000"},
    {"pad-rows", FIELD(pad_rows), NULL, NULL, NULL,
     "take fields that a row lacks at its end as null"},
    {"primary-key", FIELD(primary_key), "COLUMN,...", NULL, NULL,
     "pass on only rows that are new or changed"},
    {"file-name-attribute", FIELD(file_name_attribute), "NAME", NULL, "__datacater_file_name",
     "has each record's file"},
    {"transform", FIELD(transform), "SQL", NULL, NULL, "a SELECT from records, run for each file"},
    {"sink", FIELD(sink), "SINK", NULL, "-", "-, file:PATH, exec:COMMAND or postgresql://..."},
    {"table", FIELD(table), "[SCHEMA.]NAME", NULL, NULL, "for PostgreSQL"},
    {"state", FIELD(state), "FILE", NULL, NULL,
     "the ledger; else one in ~/.local/state/hourfs/watch"},
    {"once", FIELD(once), NULL, NULL, NULL, "look once, and end"},

    {.commands = FOR_INGEST | FOR_WATCH},
    {"match", FIELD(match), "REGEX", NULL, NULL,
     "only files whose path in the source has this in it"},
    {"settle", FIELD(settle), "TIME", &quantity_time, NULL,
     "how long a file must be unchanged; else 30s, or 2s for watch", "0", "720h"},
    {"interval", FIELD(interval), "TIME", &quantity_time, NULL,
     "look this often; else ingest ends, and watch takes 120s", "100ms", "720h"},

    {.commands = FOR_INGEST | FOR_SCT | FOR_STATUS},
    {"json", FIELD(json), NULL, NULL, NULL, "report in JSON Lines on stdout"},

    {.commands = FOR_STATUS},
    {"prometheus", FIELD(prometheus), NULL, NULL, NULL, "report as metrics, for node_exporter"},

    {.commands = WITH_STORES},
    {"endpoint", FIELD(endpoint), "URL", NULL, NULL, "an S3 server other than AWS"},
    {"region", FIELD(region), "NAME", NULL, NULL, "where to look for the bucket first"},
    {"profile", FIELD(profile), "NAME", NULL, NULL, "a profile of the AWS CLI's files"},
    {"anonymous", FIELD(anonymous), NULL, NULL, NULL, "send no credentials"},
    {"ca-bundle", FIELD(ca_bundle), "FILE", NULL, NULL, "the certificate authorities to trust"},

    {.commands = LANDING | FOR_SCT},
    {"partition", FIELD(partition), "TEMPLATE", NULL, PARTITION_DEFAULT,
     "where new files land, or 'none'"},
    {"sse", FIELD(sse), "KIND", NULL, NULL, "encrypt with AES256, aws:kms or aws:kms:dsse"},
    {"sse-kms-key", FIELD(sse_kms_key), "KEY", NULL, NULL, "the KMS key; implies aws:kms"},
    {"storage-class", FIELD(storage_class), "CLASS", NULL, NULL, "such as STANDARD_IA"},

    {.commands = LANDING | FOR_WATCH},
    {"identity", FIELD(identity), "FILE", NULL, NULL, "the SSH key to log in with"},
    {"known-hosts", FIELD(known_hosts), "FILE", NULL, NULL, "the host keys to trust"},
    {"ssh-config", FIELD(ssh_config), "FILE", NULL, NULL, "instead of ~/.ssh/config"},
    {"ssh-command", FIELD(ssh_command), "COMMAND", NULL, NULL,
     "connect through this, such as 'ssh -J bastion'"},
    {"password-file", FIELD(password_file), "FILE", NULL, NULL,
     "else HOURFS_SFTP_PASSWORD, or a prompt"},
    {"passphrase-file", FIELD(passphrase_file), "FILE", NULL, NULL,
     "else HOURFS_SFTP_PASSPHRASE, or a prompt"},
    {"connections", FIELD(connections), "N", &quantity_count, "4", "the most to one SFTP server",
     "1", "64"},
    {"prefetch", FIELD(prefetch), NULL, NULL, NULL,
     "read ahead of opens on servers other than OpenSSH too"},

    {.commands = LANDING},
    {"timezone", FIELD(timezone), "ZONE", NULL, "UTC", "of the partitions"},
    {"lookback", FIELD(lookback), "N", &quantity_count, "1000000",
     "objects of a folder that short names reach back over", "1", "100000000"},
    {"part-size", FIELD(part_size), "SIZE", &quantity_size, NULL,
     "a fixed size for parts; else 8M, and growing", "5M", "5G"},
    {"multipart-threshold", FIELD(multipart_threshold), "SIZE", &quantity_size, NULL,
     "the largest file sent in one request; else one part", "0", "5G"},

    {.commands = FOR_MOUNT},
    {"replace", FIELD(replace), NULL, NULL, NULL, "overwrite a name that this hour has already"},
    {"allow-delete", FIELD(allow_delete), NULL, NULL, NULL, "let any object be removed or renamed"},
    {"read-only", FIELD(read_only), NULL, NULL, NULL, "refuse all changes"},
    {"stored-mtime", FIELD(stored_mtime), NULL, NULL, NULL,
     "show writers' times on exact paths too, at a request each"},
    {"write-behind", FIELD(write_behind), "DIR", NULL, NULL,
     "let close return once the file is in a journal there"},
    {"unsafe-links", FIELD(unsafe_links), NULL, NULL, NULL,
     "follow a server's links to this host's files"},
    {"cache-ttl", FIELD(cache_ttl), "TIME", &quantity_time, NULL,
     "how long listings are kept; else 1s to 60s, by their cost", "0", "24h"},
    {"uid", FIELD(uid), "N", &quantity_count, NULL, "the owner that files show", "0", "4294967294"},
    {"gid", FIELD(gid), "N", &quantity_count, NULL, "the group that files show", "0", "4294967294"},
    {"umask", FIELD(umask), "OCTAL", &quantity_octal, "022", "the permissions that they lack", "0",
     "777"},
    {"foreground", FIELD(foreground), NULL, NULL, NULL, "do not leave a daemon", .letter = 'f'},

    {.commands = WITH_STORES},
    {"concurrency", FIELD(concurrency), "N", &quantity_count, "64", "requests in flight", "1",
     "1024"},
    {"memory", FIELD(memory), "SIZE", &quantity_size, "256M", "the cap on buffers", "16M", "1T"},
    {"retry-timeout", FIELD(retry_timeout), "TIME", &quantity_time, "2m",
     "how long an outage is waited out", "0", "24h"},
    {"log-file", FIELD(log_file), "FILE", NULL, NULL, "log there instead of to syslog"},
    {"verbose", FIELD(verbose), NULL, NULL, NULL, "log every request", .letter = 'v'},

    {.commands = ~0U},
    {"help", FIELD(help), NULL, NULL, NULL, "show this", .letter = 'h'},
};

static bool applies(const Option *option, CommandBit command) {
    const Option *heading = option;
    while (heading->name)
        heading--;
    return option->name && (heading->commands & command);
}

const Option *options_next(CommandBit command, const Option *last) {
    for (const Option *option = last ? last + 1 : table; option < table + G_N_ELEMENTS(table);
         option++)
        if (applies(option, command))
            return option;
    return NULL;
}

const Option *options_find(CommandBit command, const char *name, char letter) {
    for (const Option *option = NULL; (option = options_next(command, option));)
        if (name ? g_str_equal(option->name, name) : option->letter == letter)
            return option;
    return NULL;
}

char *options_name_in_list(const Option *option) {
    return g_strdelimit(g_strdup(option->name), "-", '_');
}
