# A fleet of two appliances, which is managed in the browser at either.
# docs/deployment.md shows how to make its secret, and scrape it.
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
kind: StatefulSet
metadata:
  name: pgquiver
spec:
  serviceName: pgquiver
  podManagementPolicy: Parallel
  replicas: 2
  # Gives edges time to find a new pod before the next old one goes.
  minReadySeconds: 45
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
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pgquiver
          image: pgquiver:0.1.0
          env:
            - {name: PGQUIVER_HOSTNAMES, value: pgquiver}
            - name: PGQUIVER_ADVERTISED_HOST
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: PGQUIVER_STORE_URL
              valueFrom:
                secretKeyRef: {name: pgquiver, key: store-url}
            - name: PGQUIVER_SECRET_KEY
              valueFrom:
                secretKeyRef: {name: pgquiver, key: secret-key}
            - name: PGQUIVER_ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: {name: pgquiver, key: admin-password}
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
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  # With its copy of the configuration, a pod can start while the store is down.
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
