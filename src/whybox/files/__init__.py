"""From the files that people have to frames, and from explanations back to files.

A table goes through these stages, in order:

1. `formats` finds its cells: typed in Parquet, and as text in CSV and workbooks.
2. `dialect` settles its decimal mark and its order of dates.
3. `parse` says what a cell of text then means.
4. `infer` settles each column's type, in one pass over all the files.
5. `convert` gives each chunk of a column that type.
6. `write` puts the results in a file.

`read` chooses the columns and drives the first four. It gives `rows`, which convert as they are
read. `set_up` makes an explainer for them, and `explain` streams them through it to `write`, here
or on a `cluster`, while `resume` keeps the finished chunks.
"""
