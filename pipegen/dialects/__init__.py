"""What the private keys of vLLM-Omni's pipeline files mean, for `import` and `lint` alike."""
