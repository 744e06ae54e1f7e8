# A pod for the lab. It loads libcuda.so.1, prints the GPUs that it sees, and idles.
apiVersion: v1
kind: Pod
metadata:
  name: trainer
spec:
  containers:
    - name: main
      image: cuda-check:lab
      resources:
        limits:
          nvidia.com/gpu: 1
