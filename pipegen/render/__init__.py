"""From a plan to a verified pipeline, by way of templates."""
