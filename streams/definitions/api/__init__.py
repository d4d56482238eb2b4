"""What the API is built on, and the routes of definitions. Importing this package loads none of it."""
