"""How the agent stack for Kubernetes and the API server read the `kubernetes` plugin."""
