"""Link rules, elements and execution. Nothing in this package imports Django."""
