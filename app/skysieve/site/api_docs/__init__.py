"""The interactive description of the API."""
