"""Files to typed tables: layout, parsing, labels and the schema."""
