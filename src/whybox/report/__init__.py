"""Results for people: plots, reasons in words, and pages."""
