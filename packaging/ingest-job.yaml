# Four workers share one drop folder. To change that, change completions, parallelism and --shard.
apiVersion: batch/v1
kind: Job
metadata:
  name: hourfs-ingest
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # A worker that is run again lands nothing twice, but the lease of a killed one lasts 30 s.
  backoffLimit: 12
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ingest
          image: registry.example/hourfs
          args:
            - ingest
            - $(SOURCE)
            - $(DEST)
            - --shard=$(JOB_COMPLETION_INDEX)/4
            - --identity=/etc/hourfs/ssh/key
            - --known-hosts=/etc/hourfs/ssh/known_hosts
            - --json
          env:
            - {name: SOURCE, value: "sftp://feeds@partner.example/outbox"}
            - {name: DEST, value: "s3://lake/orders"}
            - {name: XDG_STATE_HOME, value: /var/tmp}
          envFrom:
            # AWS_ACCESS_KEY_ID and so on. A service account with a role needs none.
            - secretRef: {name: hourfs-aws, optional: true}
          resources:
            requests: {cpu: 500m, memory: 384Mi}
            limits: {memory: 768Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: ssh, mountPath: /etc/hourfs/ssh, readOnly: true}
            - {name: scratch, mountPath: /var/tmp}
      volumes:
        - name: ssh
          secret: {secretName: hourfs-ssh, defaultMode: 0440}
        - name: scratch
          emptyDir: {}
