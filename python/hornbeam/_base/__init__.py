"""Parameters, and what the machine allows."""
