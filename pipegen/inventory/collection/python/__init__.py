"""An evaluator for the Python that runs when pytest imports a file.

It works on the syntax tree and calls nothing of the project. What it cannot know becomes an
`Unknown`, and where a condition is unknown it takes both branches.

Each module is a set of functions over one `EvaluatorState`. From the top down: `statements`,
`definitions`, `expressions`, `calls`, then the functions and operators that are modelled.
"""
