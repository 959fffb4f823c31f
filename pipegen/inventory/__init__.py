"""The project's tests, and which of them each job runs. None of the project's code is executed."""
