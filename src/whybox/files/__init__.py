"""From the files that people have to frames, and from explanations back to files.

A table goes through these stages, in order:

1. `formats` finds its cells: typed in Parquet, and as text in CSV and workbooks.
2. `parse` says what a cell of text can mean.
3. `infer` settles each column's type, in one pass over all the files.
4. `convert` gives each chunk of a column that type.
5. `write` puts the results in a file.

`read` drives the first four, and `explain` streams what it gives through an explainer to `write`.
"""
