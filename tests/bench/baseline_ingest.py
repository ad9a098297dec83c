"""baseline_ingest.py PORT USER KEY FOLDER ENDPOINT BUCKET
The usual script: one file after another, through paramiko and boto3, then into processed/."""

import sys
import time

import boto3
import paramiko

port, user, key, folder, endpoint, bucket = sys.argv[1:]
transport = paramiko.Transport(("127.0.0.1", int(port)))
transport.connect(username=user, pkey=paramiko.Ed25519Key(filename=key))
sftp, s3 = paramiko.SFTPClient.from_transport(transport), boto3.client("s3", endpoint_url=endpoint)
files = sftp.listdir_attr(folder)
sftp.mkdir(f"{folder}/processed")
for file in files:
    with sftp.open(f"{folder}/{file.filename}", "rb") as source:
        source.prefetch(file.st_size)
        hour = time.strftime("year=%Y/month=%m/day=%d/hour=%H", time.gmtime())
        s3.upload_fileobj(source, bucket, f"{hour}/{file.filename}")
    sftp.rename(f"{folder}/{file.filename}", f"{folder}/processed/{file.filename}")
