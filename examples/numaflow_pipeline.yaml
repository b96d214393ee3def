# Runs examples/numaflow_vertex.py, in an image of your own that has stillwell[numaflow].
# Ordered processing needs Numaflow 1.8. This has not been run on Kubernetes.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sensors-state
spec:
  # With more than one partition, the pods need ReadWriteMany, or a PostgreSQL schema each.
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: numaflow.numaproj.io/v1alpha1
kind: Pipeline
metadata:
  name: sensors
spec:
  ordered:
    enabled: true
  vertices:
    - name: in
      scale: {min: 1, max: 1}
      source:
        http: {}  # The header X-Numaflow-Keys gives the sensor.
    - name: smooth
      partitions: 1  # Changing this moves keys away from their states.
      volumes:
        - name: state
          persistentVolumeClaim:
            claimName: sensors-state
      udf:
        container:
          image: sensors-vertex:1
          command: [python, numaflow_vertex.py]
          volumeMounts:
            - name: state
              mountPath: /var/lib/stillwell
    - name: out
      partitions: 1
      sink:
        log: {}
    - name: rejects
      partitions: 1
      sink:
        log: {}
  edges:
    - from: in
      to: smooth
    - from: smooth
      to: out
      conditions:
        tags:
          values: [row]
    - from: smooth
      to: rejects
      conditions:
        tags:
          values: [rejected]
