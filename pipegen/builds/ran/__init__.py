"""What really ran: the tests in JUnit reports, held against what reading the project says."""
