"""The tests that a change loses, may lose or gains.

`comparison` asks the inventory of each side about the `affected_files`. For a test that both sides
still select, `possible_losses` compares its `job_commands` and its `skip_conditions`.
"""
