"""What every other package may use: array types, errors, files, tables, times and progress."""
