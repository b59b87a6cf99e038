"""The explanation, the record of how it was made, and its file."""
