"""The one answer to "what does this job run". The rules, the inventory, shards and import ask it.

`script_of` says what a finished step hands to its shell, and `ScriptReader` traces that once.
"""
