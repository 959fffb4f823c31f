## Users' text travels in quoted here-documents and is run by `eval`, a line at a time as in a
## plain job. So nothing in it needs quoting, and a syntax error in it cannot break the harness.
pipegen_read() { eval "$1"'=$(cat)'; }
