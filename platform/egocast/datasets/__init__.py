"""One reader per annotation format, all returning the same Dataset."""
