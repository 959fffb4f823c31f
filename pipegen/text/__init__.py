"""Text in and out: decoding files, tables, Markdown, and hiding secrets."""
