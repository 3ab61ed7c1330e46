# Serves the registered pipeline that PIPELINE names, from one node with a GPU. See ../README.md.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: egocast-serving
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token}
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
          - name: head
            image: registry.example.com/egocast:0.1.0
            envFrom: [secretRef: {name: egocast-env}]
            env:
              - {name: PIPELINE, value: kitchen}
              # Named by itself, so that the pod does not start without it.
              - name: EGOCAST_TOKEN
                valueFrom:
                  secretKeyRef: {name: egocast-env, key: EGOCAST_TOKEN}
            lifecycle:
              # Ray forgets what it served when its head restarts, so each start deploys.
              postStart:
                exec:
                  command:
                    - bash
                    - -c
                    - |
                      until ray status > /dev/null 2>&1; do sleep 2; done
                      RAY_ADDRESS=auto egocast deploy "$PIPELINE" --host 0.0.0.0
            resources:
              limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
            volumeMounts: [{name: cache, mountPath: /cache}]
        volumes: [{name: cache, emptyDir: {}}]
        tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
---
apiVersion: v1
kind: Service
metadata:
  name: egocast-api
spec:
  selector: {ray.io/cluster: egocast-serving, ray.io/node-type: head}
  ports: [{name: http, port: 8000}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: egocast-serving
spec:
  podSelector: &own
    matchLabels: {ray.io/cluster: egocast-serving}
  policyTypes: [Ingress]
  ingress:
    - from: [podSelector: *own]
    - ports: [port: 8000]
