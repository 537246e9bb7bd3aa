"""Users' data in memory: its forms, its schema, and the core's views of it."""
