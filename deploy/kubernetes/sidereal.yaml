# Three shards of one pipeline. docs/install.md says what to edit, and how to change their number.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sidereal
data:
  pipeline.yaml: |
    name: shop
    source:
      pulsar:
        url: pulsar://pulsar-broker:6650
        admin_url: http://pulsar-broker:8080
        topics: [persistent://public/default/shop.public.orders]
      format: debezium-json
    sinks:
      starrocks:
        load_url: [http://starrocks-fe:8030]
        query_url: starrocks-fe:9030
        database: shop
        user: root
        password_file: /run/secrets/sidereal/starrocks-password
      # Credentials come from the AWS chain, such as a role for the service account.
      lake:
        url: s3://lake/warehouse
        database: shop
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sidereal
automountServiceAccountToken: false
---
# Names the pods, for `sidereal status` and Prometheus, also while they are not ready.
apiVersion: v1
kind: Service
metadata:
  name: sidereal
  labels:
    app.kubernetes.io/name: sidereal
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: sidereal
  ports:
    - name: http
      port: 9750
      targetPort: http
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sidereal
spec:
  # The same number as in --shard below.
  replicas: 3
  # Shards do not wait for each other to become ready.
  podManagementPolicy: Parallel
  serviceName: sidereal
  selector:
    matchLabels:
      app.kubernetes.io/name: sidereal
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sidereal
    spec:
      serviceAccountName: sidereal
      # Else the Service above would set variables named SIDEREAL_*.
      enableServiceLinks: false
      # --shutdown-timeout, and time to close connections.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: sidereal
          # Build it with `docker build -t sidereal .`, and push it to your registry.
          image: sidereal:latest
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --shard=ordinal/3
            - --listen=0.0.0.0:9750
            - --log-format=json
            - --memory=512MiB
            - /etc/sidereal
          ports:
            - name: http
              containerPort: 9750
          # Fails only when a loop hangs, so an outage restarts nothing.
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 15
            timeoutSeconds: 5
            failureThreshold: 4
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
            # Above --memory, which is no hard cap.
            limits:
              memory: 768Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/sidereal
              readOnly: true
            - name: secrets
              mountPath: /run/secrets/sidereal
              readOnly: true
            - name: index
              mountPath: /var/tmp
      volumes:
        # For the key indexes of a lake's mirrors, past their share of --memory.
        - name: index
          emptyDir: {}
        - name: config
          configMap:
            name: sidereal
        # kubectl create secret generic sidereal --from-file=starrocks-password
        - name: secrets
          secret:
            secretName: sidereal
            defaultMode: 0440
