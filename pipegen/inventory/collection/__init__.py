"""Which tests exist: what pytest would collect from each file."""
