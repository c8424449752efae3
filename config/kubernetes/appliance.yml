# Two appliances that share a CA and take their pools from a ConfigMap.
# docs/deployment.md shows how to make the two secrets, scrape them and switch over.
apiVersion: v1
kind: ConfigMap
metadata:
  name: pgquiver
data:
  pools.yml: |
    pools:
      shop:
        size: 10
        backends:
          # With the role auto, writes follow a promotion, so a switchover needs no change here.
          - {name: first, host: postgres-0.postgres, role: auto}
          - {name: second, host: postgres-1.postgres, role: auto}
        users:
          - {name: app, password: "${file:/etc/pgquiver/secrets/app}"}
    # A token that is made through the API would live in one pod, and go with it.
    tokens:
      - {name: prometheus, role: viewer, hash: "${file:/etc/pgquiver/secrets/prometheus-hash}"}
---
# Headless, so that an edge sees every pod and can move sessions between them.
apiVersion: v1
kind: Service
metadata:
  name: pgquiver
spec:
  clusterIP: None
  selector: {app: pgquiver}
  ports:
    - {name: postgres, port: 6432}
    - {name: quic, port: 6433, protocol: UDP}
    - {name: http, port: 8080}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pgquiver
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: pgquiver}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pgquiver
spec:
  replicas: 2
  # Gives edges time to find a new pod before the next old one goes.
  minReadySeconds: 45
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: pgquiver}
  template:
    metadata:
      labels: {app: pgquiver}
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      # The service's own variables, such as PGQUIVER_PORT, would be read as settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pgquiver
          image: pgquiver:0.1.0
          env:
            - {name: PGQUIVER_CONFIG_FILE, value: /etc/pgquiver/config/pools.yml}
            - {name: PGQUIVER_TLS_DIRECTORY, value: /etc/pgquiver/ca}
            - {name: PGQUIVER_HOSTNAMES, value: pgquiver}
            - name: PGQUIVER_ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: {name: pgquiver-passwords, key: admin}
          ports:
            - {name: postgres, containerPort: 6432}
            - {name: quic, containerPort: 6433, protocol: UDP}
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /actuator/health/liveness, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /actuator/health/liveness, port: http}
          readinessProbe:
            httpGet: {path: /actuator/health/readiness, port: http}
            periodSeconds: 2
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/pgquiver/config, readOnly: true}
            - {name: passwords, mountPath: /etc/pgquiver/secrets, readOnly: true}
            - {name: ca, mountPath: /etc/pgquiver/ca, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      # Mode 288 is 0440: readable by the pod's group alone.
      volumes:
        - {name: config, configMap: {name: pgquiver}}
        - {name: passwords, secret: {secretName: pgquiver-passwords, defaultMode: 288}}
        - {name: ca, secret: {secretName: pgquiver-ca, defaultMode: 288}}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
