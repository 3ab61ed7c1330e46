# A head and two nodes of four GPUs, for `egocast submit`. See ../README.md.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: egocast
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token}
  headGroupSpec:
    # The head runs each job's driver, and leaves the work to the others.
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        containers:
          - name: head
            <<: &node
              image: registry.example.com/egocast:0.1.0
              envFrom: [secretRef: {name: egocast-env}]
              volumeMounts: [{name: cache, mountPath: /cache}]
            resources:
              limits: {cpu: "4", memory: 32Gi}
        volumes: &volumes [{name: cache, emptyDir: {}}]
  workerGroupSpecs:
    - groupName: gpus
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: worker
              <<: *node
              resources:
                limits: {cpu: "32", memory: 128Gi, nvidia.com/gpu: "4"}
          volumes: *volumes
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
---
# PyTorch's and NCCL's ports take no token, so only the Jobs API is open to other pods.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: egocast
spec:
  podSelector: &own
    matchLabels: {ray.io/cluster: egocast}
  policyTypes: [Ingress]
  ingress:
    - from: [podSelector: *own]
    - ports: [port: 8265]
