"""The recipe lines that `make` would run, for plain Makefiles.

What only the machine knows, such as `$(shell …)`, becomes unknown text. Where a Makefile writes its
own rules, or an unknown condition decides about a needed rule, there is no answer.
"""
