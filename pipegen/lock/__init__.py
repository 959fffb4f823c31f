"""`platforms/pipegen.lock`: what every pipeline was when someone last accepted it."""
