"""What the agent stack for Kubernetes and the API server make of the `kubernetes` plugin."""
