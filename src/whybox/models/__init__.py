"""Any model as scores on a named scale, and what can be read of its structure."""
