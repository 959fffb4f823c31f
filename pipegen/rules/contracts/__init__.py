"""A project's own rules, which it writes as data under `contracts`."""
