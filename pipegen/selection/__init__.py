"""Which levels and jobs a build gets, and why. When in doubt, it gets more."""
