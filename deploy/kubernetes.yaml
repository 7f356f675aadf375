# A cluster of pods. First: kubectl create secret generic taskgrove --from-file=cluster.key
apiVersion: v1
kind: Service
metadata:
  name: taskgrove
spec:
  # Its name stands for every pod's address, and so is the whole peers file.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: taskgrove }
  ports:
    - { name: nodes, port: 6788, protocol: UDP }
    - { name: http, port: 6788, protocol: TCP }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: taskgrove
data:
  IP.txt: |
    taskgrove
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: taskgrove
spec:
  serviceName: taskgrove
  replicas: 3
  selector:
    matchLabels: { app: taskgrove }
  template:
    metadata:
      labels: { app: taskgrove }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 6788
        fsGroup: 6788
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: node
          image: taskgrove # Wherever you have pushed the image of the Dockerfile.
          args: [node, --data-dir=/data/node, --threads=2]
          env:
            - { name: TASKGROVE_PEERS, value: /etc/taskgrove/IP.txt }
          resources:
            requests: { cpu: "2", memory: 2Gi }
          readinessProbe:
            httpGet: { path: /healthz, port: 6788 }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            readOnlyRootFilesystem: true
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: files, mountPath: /etc/taskgrove, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: scratch
          emptyDir: {}
        - name: files
          projected:
            defaultMode: 0440
            sources:
              - configMap: { name: taskgrove }
              - secret: { name: taskgrove }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
