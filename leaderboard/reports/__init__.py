"""Results as JSON, tables and documents."""
