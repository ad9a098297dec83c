#include "tools/commands.h"

const Command commands[] = {
    {"mount", FOR_MOUNT, command_mount, 2, UINT_MAX, "{SOURCE | NAME=SOURCE...} MOUNTPOINT",
     "mount s3://[BUCKET[/PREFIX]], sftp://[USER@]HOST[:PORT][/PATH] or file:///DIR",
     "hourfs mount s3://lake /mnt/lake",
     .description =
         "Checks the source, exits once the mount answers, and leaves a daemon. With NAME=SOURCE, "
         "each source is a folder of one mount, and a copy between them streams inside the "
         "daemon.\n"
         "In S3 and file://, a new file lands in the partition of the hour in which it was "
         "opened:\n"
         " FOLDER/NAME -> FOLDER/year=2027/month=01/day=02/hour=06/NAME\n"
         "Listings show the true keys, but FOLDER/NAME goes on answering for the newest landing, "
         "so a second rsync copies nothing. In every folder, .now is this hour's partition, .here "
         "stores with no partition, and .by-hour sorts what is there by its time.\n"
         "When close returns 0, the file is in the store, unless there is --write-behind. A second "
         "delivery of a name never overwrites the first, and deleting is opt-in. An SFTP source is "
         "an ordinary filesystem, with no partitions.\n"
         "Only the user who mounted it gets in, unless there is -o allow_other.",
     .failure = "The source or the mount point cannot be used. With --foreground, also: something "
                "that was written is not stored.",
     .more_examples = "A plain mount of another S3 server:\n"
                      " hourfs mount s3://lake /mnt/lake --partition none \\\n"
                      "     --endpoint https://s3.example\n"
                      "A bridge from an SFTP server to a bucket:\n"
                      " hourfs mount in=sftp://feeds@partner.example/outbox \\\n"
                      "     lake=s3://lake /mnt/bridge\n"
                      " mkdir -p /mnt/bridge/lake/orders\n"
                      " cp /mnt/bridge/in/*.csv /mnt/bridge/lake/orders/"},

    {"unmount", FOR_UNMOUNT, command_unmount, 1, 1, "MOUNTPOINT",
     "wait for uploads and unmount; fails if any file was not stored", "hourfs unmount /mnt/lake",
     .description = "Waits for copies under way and for queued uploads, and unmounts. It names "
                    "each file that failed and was not written again, because shells ignore errors "
                    "from close. It also clears a mount whose daemon has died.",
     .failure = "The mount is in use, and stays. Or it is gone, but not everything was stored."},

    {"status", FOR_STATUS, command_status, 1, 1, "MOUNTPOINT",
     "show a mount's transfers, queue, requests, memory and last errors", "hourfs status /mnt/lake",
     .description = "Asks the daemon, and answers at once even while the store is away and every "
                    "program on the mount waits. A program is told only an errno, such as "
                    "Input/output error; the cause, with S3's request id, is among the last "
                    "errors.\n"
                    "Only root and the user who mounted it may ask.",
     .failure = "Nothing is mounted there, its daemon has died, or it is another user's.",
     .more_examples = "For the textfile collector of node_exporter:\n"
                      " hourfs status /mnt/lake --prometheus >lake.tmp; mv lake.tmp lake.prom"},

    {"ingest", FOR_INGEST, command_ingest, 2, 2, "SOURCE DEST",
     "land a drop folder's files in hour partitions, each exactly once",
     "hourfs ingest sftp://feeds@partner.example/outbox s3://lake/orders",
     .description =
         "Moves the files of SOURCE, which is sftp:// or a local folder, into the hour partitions "
         "of DEST, which is s3:// or a local folder. It needs no FUSE, no privileges and no local "
         "state.\n"
         "A file goes once it has been unchanged for --settle. One that is growing, has a "
         "temporary name or lacks its marker is left for the next run. Only after the commit is it "
         "moved to processed/ in the source. Nothing is overwritten.\n"
         "The bucket is the ledger, so a run can be killed at any point and repeated. A lease "
         "under DEST/_hourfs keeps two runs apart.",
     .failure = "A file failed, a server stayed away, or another run has the lease. Files that are "
                "only left for later do not count.",
     .more_examples = "Keep running, and take each file once its .done is there:\n"
                      " hourfs ingest /srv/drop s3://lake/orders --marker .done --interval 1m\n"
                      "Be the third of eight workers:\n"
                      " hourfs ingest /srv/drop s3://lake/orders --shard 2/8"},

    {"sct", FOR_SCT, command_sct, 1, 1, "EXPORT",
     "write a Redshift manifest and COPY for each table of an AWS SCT export",
     "hourfs sct /mnt/lake/export --iam-role arn:aws:iam::123456789012:role/Access-S3",
     .description =
         "The extraction agents of the AWS Schema Conversion Tool scatter each table over folders "
         "with random names. This gathers the chunks of each table in one manifest, and writes a "
         "COPY statement for it, and all.sql with them all. EXPORT is a folder in a mount, s3://, "
         "or any other folder with --url.\n"
         "A table with a missing or unlisted chunk, a gap in its units or an unreadable file gets "
         "no COPY, and is named with the cause. The other tables are still written.",
     .failure = "A table is not whole, or the export has no task or cannot be read.",
     .more_examples = "Only the tables of one schema, with no mount:\n"
                      " hourfs sct s3://lake/export --iam-role default --tables '^sales\\.'"},

    {"watch", FOR_WATCH, command_watch, 1, 1, "SOURCE",
     "pass on the records of new CSV and Parquet files",
     "hourfs watch s3://lake/orders --primary-key id --sink postgresql:///shop --table orders",
     .description =
         "Reads the files of SOURCE, which is s3://, sftp:// or a local folder: first those that "
         "are there, then each one that is new or replaced. Their rows go to the sink as JSON "
         "Lines, or into a PostgreSQL table. Files in gzip and zstd are unpacked.\n"
         "A file is recorded only after the sink has taken it, so each is delivered at least once. "
         "A bad file is named, sends no records, holds up no other, and is tried again when it "
         "changes. Deletions are not reported.\n"
         "Parquet and --transform need DuckDB's library, 1.4 or later.",
     .failure = "The source, the sink or the state file cannot be used. With --once, also: a file "
                "failed.",
     .more_examples = "Hand each new file's records to a command:\n"
                      " hourfs watch ./drop --sink 'exec:kcat -P -b broker -t orders'"},

    {NULL},
};
