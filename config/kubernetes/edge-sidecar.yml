# An application with the edge as its sidecar. It connects to 127.0.0.1:5433.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      enableServiceLinks: false
      initContainers:
        # With this restart policy, it starts before the application and stops after it.
        - name: edge
          image: pgquiver-edge:0.1.0
          restartPolicy: Always
          args: [--server, "pgquiver:6433", --ca, /etc/pgquiver/ca.crt, --metrics, "0.0.0.0:9433"]
          ports:
            - {name: metrics, containerPort: 9433}
          startupProbe:
            httpGet: {path: /health, port: metrics}
            periodSeconds: 1
            failureThreshold: 30
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: ca, mountPath: /etc/pgquiver, readOnly: true}
      containers:
        - name: shop
          image: your-application
          env:
            - {name: PGHOST, value: 127.0.0.1}
            - {name: PGPORT, value: "5433"}
      volumes:
        - name: ca
          secret:
            secretName: pgquiver-ca
            items:
              - {key: ca.crt, path: ca.crt}
