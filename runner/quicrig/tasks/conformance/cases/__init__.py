"""A folder of test cases, loaded like a user's own."""
