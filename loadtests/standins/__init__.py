"""What plays the part of something outside: a Kubernetes cluster, an executor."""
