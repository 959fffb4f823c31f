"""A diff as headings and lines, which the text and Markdown formats share."""
